"""Settings from YAML files and from mappings."""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml

from morph_dist.core.errors import MorphError, suggestion
from morph_dist.core.settings import Settings, leaves

Presets = str | Path | Sequence[str | Path]

MAX_PRESET_BYTES = 100_000
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("none", "null", "~")


def apply_preset(settings: Settings, path: Path) -> Settings:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_PRESET_BYTES + 1)
        if len(text) > MAX_PRESET_BYTES:
            raise MorphError(f"it is over {MAX_PRESET_BYTES:,} bytes. Is it a settings file?")
        # Scalars stay text, and each setting's own type reads them: YAML 1.1 takes 3e-4 for a word.
        return override(settings, yaml.load(text, yaml.BaseLoader) or {})
    except (OSError, yaml.YAMLError, RecursionError, MorphError) as error:
        raise MorphError(f"Settings file {path}: {error}") from error


def apply_presets(settings: Settings, paths: Presets) -> Settings:
    for path in listed(paths):
        settings = apply_preset(settings, path)
    return settings


def listed(paths: Presets) -> list[Path]:
    return [
        Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)
    ]


def override(section: Any, changes: Any, prefix: str = "") -> Any:
    """A copy with `changes`, whose names may be nested or dotted, in any letter case."""
    if not isinstance(changes, Mapping):
        raise MorphError(f"{prefix.rstrip('.') or 'The top level'} must hold `name: value` pairs.")
    hints = typing.get_type_hints(type(section))
    for key, value in changes.items():
        name, _, rest = str(key).lower().replace("-", "_").partition(".")
        if name in hints and dataclasses.is_dataclass(hints[name]):
            inner = {rest: value} if rest else value or {}
            value = override(getattr(section, name), inner, f"{prefix}{name}.")
        elif name in hints and not rest:
            value = _read(prefix + name, value, hints[name])
        else:
            known = [name for name, _, _ in leaves(Settings())]
            raise MorphError(
                f"Unknown setting {prefix + str(key)!r}.{suggestion(prefix + str(key), known)} "
                "`morph train --help` lists them all."
            )
        section = dataclasses.replace(section, **{name: value})
    return section


def _read(name: str, value: Any, kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_read(name, item, arguments[0]) for item in items)
    if isinstance(value, Mapping | list | tuple):
        raise MorphError(f"{name} has several values. Give one.")
    text = str(value).strip().lower()
    if origin is types.UnionType:
        return None if text in _NOTHING else _read(name, value, arguments[0])
    if kind is str:
        return str(value).strip()
    if origin is Literal or kind is bool:
        choices = _TRUTH if kind is bool else {choice: choice for choice in arguments}
        if text not in choices:
            raise MorphError(f"{name} is {value!r}. Give one of {', '.join(choices)}.")
        return choices[text]
    try:
        number = float(text)
    except ValueError:
        raise MorphError(f"{name} is {value!r}. Give a number.") from None
    if kind is int and not number.is_integer():
        raise MorphError(f"{name} is {value!r}. Give a whole number.")
    return kind(number)
