"""Settings from YAML files, from the presets that are shipped, and from mappings."""

import dataclasses
import difflib
import json
import types
import typing
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml

from morph_dist.core.errors import MorphError, suggestion
from morph_dist.core.settings import Settings, leaves

Presets = str | Path | Sequence[str | Path]

MAX_PRESET_BYTES = 100_000
_SHIPPED = Path(__file__).parent.parent / "presets"
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("none", "null", "~", "")


class _Loader(yaml.BaseLoader):
    """Scalars stay text, and each setting's own type reads them: YAML 1.1 takes 3e-4 for a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would silently drop the first of two equal names, with all that is under it."""
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                line = key.start_mark.line + 1
                raise MorphError(f"{key.value!r} is given again on line {line}. Give it once.")
            seen.add(key.value)
        return mapping


def shipped() -> dict[str, Path]:
    """By names such as `large` and `learner/small`."""
    paths = sorted(_SHIPPED.rglob("*.yaml"))
    return {path.relative_to(_SHIPPED).with_suffix("").as_posix(): path for path in paths}


def apply_preset(settings: Settings, path: Path) -> Settings:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_PRESET_BYTES + 1)
        if len(data) > MAX_PRESET_BYTES:
            raise MorphError(f"it is over {MAX_PRESET_BYTES:,} bytes. Is it a settings file?")
        # Text from a web page has no-break spaces, and YAML allows no tabs.
        text = unicodedata.normalize("NFKC", data.decode(json.detect_encoding(data))).expandtabs(2)
        return override(settings, yaml.load(text, _Loader) or {})
    except UnicodeDecodeError as error:
        raise MorphError(f"Settings file {path}: {error}. Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        problem = str(error).replace('in "<unicode string>", ', "")
        raise MorphError(f"Settings file {path} is not YAML: {problem}") from error
    except (OSError, RecursionError, MorphError) as error:
        raise MorphError(f"Settings file {path}: {error}") from error


def apply_presets(settings: Settings, paths: Presets) -> Settings:
    for path in listed(paths):
        settings = apply_preset(settings, path)
    return settings


def listed(paths: Presets) -> list[Path]:
    """Each names a file, or else a shipped preset."""
    return [_find(Path(path)) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def override(section: Any, changes: Any) -> Any:
    """A copy with `changes`, whose names may be nested or dotted, in any letter case."""
    given = set()
    for name, value in _settings_in(type(section), changes, ""):
        if name == "flaws" and name in given:
            value = section.flaws + value
        elif name in given:
            raise MorphError(f"{name} is given twice. Give it once.")
        given.add(name)
        section = _replace(section, name.split("."), value)
    return section


def nearest_setting(name: str, others: Sequence[str] = ()) -> str:
    """The last word counts most, so a setting is also found under a wrong section or under none."""

    def likeness(known: str) -> float:
        pairs = (name, known), (name.rpartition(".")[2], known.rpartition(".")[2])
        whole, last = (difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)
        return whole + 2 * last

    name = canonical(name)[:100]
    return max([*(known for known, _, _ in leaves(Settings())), *others], key=likeness)


def _find(path: Path) -> Path:
    path, presets = path.expanduser(), shipped()
    name = path.as_posix().lower().replace("_", "-").removesuffix(".yaml")
    # A run's folder may well be called `large`.
    if name in presets and not path.is_file():
        return presets[name]
    if not path.exists():
        raise MorphError(
            f"There is no settings file {path}.{suggestion(name, presets)} "
            f"Give a YAML file, or one of the presets {', '.join(presets)}."
        )
    return path


def canonical(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def _settings_in(kind: type, changes: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(changes, Mapping):
        raise MorphError(f"{prefix.rstrip('.') or 'The top level'} must hold `name: value` pairs.")
    hints = typing.get_type_hints(kind)
    for key, value in changes.items():
        name, _, rest = canonical(key).partition(".")
        if name in hints and dataclasses.is_dataclass(hints[name]):
            inner = {rest: value} if rest else value or {}
            yield from _settings_in(hints[name], inner, f"{prefix}{name}.")
        elif name == "flaws" and name in hints:
            yield name, tuple(_flaws_in({rest: value} if rest else value, ""))
        elif name in hints and not rest and not isinstance(value, Mapping):
            yield prefix + name, _read(prefix + name, value, hints[name])
        else:
            first = f".{next(iter(value))}" if isinstance(value, Mapping) and value else ""
            unknown = f"{prefix}{key}{first}"
            raise MorphError(
                f"Unknown setting {unknown!r}. Did you mean {nearest_setting(unknown)!r}? "
                "`morph train --help` lists them all."
            )


def _flaws_in(value: Any, prefix: str) -> Iterator[str]:
    """Senses are named by tasks, so these are texts and not a section."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flaws_in(inner, f"{prefix}.{key}" if prefix else str(key))
    elif prefix:
        yield f"{prefix}={value}"
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _flaws_in(each, "")
    elif (text := str(value).strip()).lower() not in _NOTHING:
        yield text


def _replace(section: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    inner = _replace(getattr(section, name), rest, value) if rest else value
    return dataclasses.replace(section, **{name: inner})


def _read(name: str, value: Any, kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_read_one(name, item, arguments[0]) for item in items)
    return _read_one(name, value, kind)


def _read_one(name: str, value: Any, kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(value, Mapping | list | tuple):
        raise MorphError(f"{name} has several values. Give one.")
    text = str(value).strip().lower()
    if origin in (types.UnionType, typing.Union):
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
