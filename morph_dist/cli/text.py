"""A verb's result, for people."""

import itertools
import textwrap
from typing import Any

from morph_dist.core.errors import printable
from morph_dist.core.reviews import headline

SHOWN = 5
_LISTED = ("verdicts", "incidents", "roles", "table", "encounters", "problems", "returns")
_PORTS = ("inputs", "outputs")


def describe(result: dict[str, Any]) -> str:
    figures = {name: value for name, value in result.items() if name not in _LISTED + _PORTS}
    width = max(map(len, figures))
    lines = [
        f"{'unknown' if identity is None else identity:>7}  {printable(name)}"
        for name, identity in result.get("encounters", {}).items()
    ]
    lines += [f"{name:<{width}}  {_text(value)}" for name, value in figures.items()]
    lines += _verdicts(result.get("verdicts", []))
    lines += map(printable, result.get("problems", []))
    lines += result.get("incidents", [])[-SHOWN:]
    if result.get("state") == "running":
        for role, place in result["roles"].items():
            lines.append(f"{role} is process {place['pid']} on {place['host']}")
    if table := result.get("table"):
        lines += _table(table)
    for side in _PORTS:
        lines += [f"\n{side}", *map(_port, result[side])] if side in result else []
    return "\n".join(lines)


def _port(port: dict[str, Any]) -> str:
    """Channels that have names are listed, each run of one unit together."""
    head = f"{port['name']}: {port['type']} [{_text(port['shape'])}], {port['meaning']}"
    details = []
    for unit, channels in itertools.groupby(port["channels"], lambda channel: channel["unit"]):
        names = [each["name"] for each in channels if not each["name"].isdecimal()]
        details.append(f"unit: {unit}" + f" ({', '.join(names)})" * (names not in ([], ["all"])))
    lines = [
        textwrap.fill(printable(line), 100, initial_indent="    ", subsequent_indent="      ")
        for line in details
    ]
    return "\n".join([f"  {printable(head)}", *lines])


def _table(rows: list[dict[str, Any]]) -> list[str]:
    """Words line up on the left, and numbers on the right."""
    columns = []
    for name, first in rows[0].items():
        cells = [name, *(_text(row[name]) for row in rows)]
        pad = str.ljust if isinstance(first, str) else str.rjust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _verdicts(records: list[dict[str, Any]]) -> list[str]:
    """The last few of control and of the encoder, in their order. An encoder's has its figures."""
    trials = [at for at, record in enumerate(records) if record["trial"]]
    others = [at for at, record in enumerate(records) if not record["trial"]]
    lines = []
    for at in sorted(trials[-SHOWN:] + others[-SHOWN:]):
        lines.append(headline(records[at]))
        if trial := records[at]["trial"]:
            figures = (f"{name} {_figure(value)}" for name, value in trial.items() if value)
            lines += textwrap.wrap(
                "; ".join(figures), 100, initial_indent="  ", subsequent_indent="  "
            )
    return lines


def _figure(value: Any) -> str:
    if isinstance(value, dict):
        return f"{_text(value['before'])} to {_text(value['after'])}"
    return _text(value)


def _text(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3g}" if abs(value) < 0.1 else f"{value:,.3f}"
        case None | []:
            return "none"
        case dict() if not value:
            return "none"
        case list():
            return ", ".join(map(_text, value))
        case dict():
            return "; ".join(f"{name} {_text(item)}" for name, item in value.items())
    return printable(str(value))
