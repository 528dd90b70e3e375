"""The slime mould algorithm (Li et al. 2020) over positions in [0, 1], a population at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

Cost = Callable[[np.ndarray], float]
_RESTART_CHANCE = 0.03
_WANDER = 0.02


class Search(NamedTuple):
    position: np.ndarray
    history: list[float]  # the lowest cost so far, after each step


def search(
    cost: Cost,
    spawn: Callable[[int], np.ndarray],
    agents: int,
    iterations: int,
    rng: Generator,
    shrinking: bool,
) -> Search:
    """`spawn(n)` gives n fresh positions.

    As published (`shrinking`), a coordinate that does not approach the best is scaled towards zero,
    and nearly all are, since costs differ by hundredths. Otherwise it wanders a little, and the
    differences in cost are taken relative to the population's spread.
    """
    positions = spawn(agents)
    best, best_cost, history = positions[0], np.inf, []
    columns = np.arange(positions.shape[1])
    for step in range(1, iterations + 1):
        costs = np.array([cost(position) for position in positions])
        if costs.min() < best_cost:
            best, best_cost = positions[costs.argmin()], float(costs.min())
        history.append(best_cost)

        b = 1 - step / iterations
        a = np.arctanh(b)
        spread = np.ptp(costs) or 1.0
        sign = np.where(costs.argsort().argsort() < agents / 2, 1, -1)
        smell = sign * np.log10((costs - costs.min()) / spread + 1)
        weight = 1 + rng.random(positions.shape) * smell[:, None]
        one, other = (positions[rng.integers(agents, size=positions.shape), columns] for _ in "AB")
        approach = best + rng.uniform(-a, a, positions.shape) * (weight * one - other)
        drift = rng.uniform(-b, b, positions.shape)
        alone = drift * positions if shrinking else positions + _WANDER * drift
        pull = np.tanh(np.abs(costs - best_cost) / (1 if shrinking else spread))
        positions = np.where(rng.random(positions.shape) < pull[:, None], approach, alone).clip(
            0, 1
        )
        restarting = rng.random(agents) < _RESTART_CHANCE
        positions[restarting] = spawn(int(restarting.sum()))
    return Search(best, history)
