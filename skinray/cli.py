"""The command line: parse, call one function, print."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

from skinray import __version__, api
from skinray.environment import cache_folder, log
from skinray.errors import SkinrayError, UsageError, nearest
from skinray.settings.base import choices
from skinray.summaries import describe

_POSITIONAL = {
    "demo": ("run",),
    "score": ("input", "run"),
    "extract_features": ("input", "run"),
    "train_segmenter": ("input", "model"),
    "train_classifier": ("run", "model"),
    "train_detector": ("input", "model"),
    "train_joint": ("input", "model"),
    "evaluate": ("run",),
    "audit": ("run",),
    "report": ("run",),
    "export": ("run", "dest"),
    "reproduce": ("data", "out"),
}
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`")


def main(arguments: Sequence[str] | None = None) -> None:
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    os.environ.setdefault("MPLCONFIGDIR", str(cache_folder() / "matplotlib"))  # else in the home
    try:
        options = _parse(arguments)
        command, as_json = options.pop("command"), options.pop("json")
        result = api.call(command, **options)
    except SkinrayError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(str(error), SkinrayError.exit_code)
    except KeyboardInterrupt:
        _fail("stopped. The same command carries on from here", _INTERRUPTED)
    print(json.dumps(result) if as_json else describe(command, result))


def _fail(message: str, exit_code: int) -> NoReturn:
    print("skinray:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(exit_code)


def _parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    words = sys.argv[1:] if arguments is None else list(arguments)
    top, commands = _parsers()
    depth = 2 if words[:1] == ["train"] else 1
    command = commands.get(" ".join(words[:depth]))
    # Only a parser without subcommands lets flags stand between optional arguments.
    known, unknown = (
        command.parse_known_intermixed_args(words[depth:])
        if command
        else top.parse_known_args(words)
    )
    if unknown and unknown[0].startswith("--"):
        flags = map(_flag, [*api.COMMANDS[known.command].model_fields, "config", "json"])
        raise UsageError(f"unknown option {unknown[0]}. Did you mean {nearest(unknown[0], flags)}?")
    if unknown:
        raise UsageError(f"one argument too many: {unknown[0]}. Put quotes round a glob")
    return vars(known)


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    """The top parser, and each command's by its words."""
    about = "Masks, features and diagnoses for skin-lesion photos. Not a medical device."
    parser = _Parser(prog="skinray", description=about)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    train = commands.add_parser("train", help="Train a segmenter, classifier, detector or joint.")
    trainings = train.add_subparsers(required=True, metavar="WHAT")
    by_words = {}
    for command, settings in api.COMMANDS.items():
        siblings = trainings if command.startswith("train_") else commands
        about = getattr(api, command).__doc__
        name = command.removeprefix("train_").replace("_", "-")
        sub = siblings.add_parser(name, help=about, description=about, allow_abbrev=False)
        sub.set_defaults(command=command)
        by_words[sub.prog.removeprefix("skinray ")] = sub
        fields = dict(settings.model_fields)
        for name in _POSITIONAL[command]:
            help_text = fields.pop(name).description
            sub.add_argument(name, nargs="?", metavar=name.upper(), help=help_text)
        for name, field in fields.items():
            _add_flag(sub, name, field)
        sub.add_argument("--config", metavar="FILE", help="YAML of these settings; flags win")
        sub.add_argument("--json", action="store_true", help="Print the result as one JSON object")
    return parser, by_words


def _add_flag(parser: argparse.ArgumentParser, name: str, field: FieldInfo) -> None:
    """A flag that is not given stays None, and leaves the value to the config file."""
    if name == "extra_data":
        return
    help_text = field.description or ""
    if field.default and not field.is_required():
        shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        help_text += f" (default: {shown})"
    if field.annotation in (bool, bool | None):
        parser.add_argument(_flag(name), action=argparse.BooleanOptionalAction, help=help_text)
        return
    metavar = "|".join(choices(field)) or name.rstrip("_").upper()
    parser.add_argument(_flag(name), metavar=metavar, help=help_text)


def _flag(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")
