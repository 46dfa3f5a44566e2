"""Settings that are given as flags. They are read as a file's are, with the same messages."""

import argparse
import dataclasses
from typing import Any

from morph_dist.cli.commands import Train
from morph_dist.core.errors import MorphError
from morph_dist.core.presets import nearest_setting
from morph_dist.core.settings import Settings, leaves


def take_settings(arguments: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The `settings` and `config` among `train`'s arguments, and the arguments that are left."""
    parser = argparse.ArgumentParser(
        "morph train", add_help=False, allow_abbrev=False, exit_on_error=False
    )
    parser.add_argument("--config", nargs="+", action="extend", default=[])
    for name, default, _ in leaves(Settings()):
        count = "+" if isinstance(default, tuple) else None
        parser.add_argument(_flag(name), dest=name, nargs=count, default=argparse.SUPPRESS)
    try:
        settings, others = parser.parse_known_args([_spelt(each) for each in arguments])
    except argparse.ArgumentError as error:
        raise MorphError(f"{error}. A value that starts with - goes after =.") from None
    own = ["help", *(field.name for field in dataclasses.fields(Train))]
    for flag in (each.partition("=")[0] for each in others if each.startswith("--")):
        if flag not in map(_flag, own):
            raise MorphError(
                f"Unknown flag {flag}. Did you mean {_flag(nearest_setting(flag[2:], own))}? "
                "`morph train --help` lists them all."
            )
    given = vars(settings)
    return {"config": given.pop("config"), "settings": given}, others


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _spelt(argument: str) -> str:
    name, equals, value = argument.partition("=")
    return _flag(name[2:].lower()) + equals + value if name.startswith("--") else argument
