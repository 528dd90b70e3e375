"""Torch modules, and the runtimes that execute them."""
