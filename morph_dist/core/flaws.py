"""What is wrong with a body's senses and actuators, from texts such as `eyes.delay_ms=100`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from morph_dist.core.errors import MorphError, suggestion
from morph_dist.core.presets import canonical, override
from morph_dist.core.settings import Settings, check_range, leaves, within

Given = str | Sequence[str] | Mapping[str, Any]
"""`PART.NAME=VALUE` texts, or a mapping of the same, which may be nested."""

MOST_LAG_MS = 1000


@dataclass(frozen=True)
class SenseFlaws:
    rate_hz: float = within(1e6, 0.01, 1e6)
    offset_ms: float = within(0.0, -1e5, 1e5)
    """How far the sense's clock is ahead of the agent's."""
    jitter_ms: float = within(0.0, 0, 500)
    delay_ms: float = within(0.0, 0, 2000)
    loss: float = within(0.0, 0, 1)
    """The share of the time that it is out."""
    burst_ms: float = within(200.0, 1, 1e5)
    """The mean length of an outage."""
    corruption: float = within(0.0, 0, 1)
    fails_at_ms: float = within(0.0, 0, 1e9)
    fails_for_ms: float = within(0.0, 0, 1e9)


@dataclass(frozen=True)
class ActuatorFlaws:
    lag_ms: float = within(0.0, 0, MOST_LAG_MS)
    strength: float = within(1.0, 0.01, 1)


@dataclass(frozen=True)
class Shoves:
    force_n: float = within(0.0, 0, 1e5)
    rate_hz: float = within(0.5, 0, 1000)


@dataclass(frozen=True)
class Flaws:
    senses: dict[str, SenseFlaws] = field(default_factory=dict)
    """By canonical name."""
    actuators: ActuatorFlaws = ActuatorFlaws()
    shoves: Shoves = Shoves()

    @staticmethod
    def of(given: Given) -> "Flaws":
        parts: dict[str, Any] = {"actuators": ActuatorFlaws(), "shoves": Shoves()}
        seen = set()
        for text in texts_of(given):
            path, equals, value = text.rpartition("=")
            part, _, name = canonical(path).rpartition(".")
            if not (equals and part):
                raise MorphError(f"The flaw {text!r} is not like eyes.delay_ms=100. Write it so.")
            section = parts.get(part, SenseFlaws())
            ranges = {known: about["range"] for known, _, about in leaves(section)}
            if name not in ranges:
                raise MorphError(
                    f"Unknown flaw {name!r} of {part}.{suggestion(name, ranges)} "
                    f"Give one of {', '.join(ranges)}."
                )
            if (part, name) in seen:
                raise MorphError(f"The flaw {part}.{name} is given twice. Give it once.")
            seen.add((part, name))
            parts[part] = override(section, {name: value})
            check_range(f"{part}.{name}", getattr(parts[part], name), *ranges[name])
        actuators, shoves = parts.pop("actuators"), parts.pop("shoves")
        return Flaws(parts, actuators, shoves)

    def __bool__(self) -> bool:
        return self != Flaws()

    def by_place(self, streams: Sequence[str]) -> dict[int, SenseFlaws]:
        """For those of a task's `streams` that are named, in its order."""
        names = [canonical(stream) for stream in streams]
        for name in self.senses.keys() - names:
            raise MorphError(
                f"This task has no sense {name!r} to be flawed.{suggestion(name, streams)} "
                f"Give one of {', '.join(streams)}, or actuators or shoves."
            )
        return {at: self.senses[name] for at, name in enumerate(names) if name in self.senses}


def texts_of(given: Given) -> tuple[str, ...]:
    """As the `flaws` setting holds them."""
    return override(Settings(), {"flaws": given}).flaws
