"""The live view of a run, on standard error."""

import contextlib
from collections.abc import Mapping

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from morph_dist.core.run import Status

_FIGURES = {
    "train/return": "return {:,.1f}",
    "train/success": "success {:.0%}",
    "throughput/decisions_per_s": "{:,.0f} steps/s",
    "throughput/updates_per_s": "{:.0f} updates/s",
}


class Progress:
    """A bar that redraws itself on a terminal, and a line for each report in a log."""

    def __init__(self, quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)

    def say(self, message: str) -> None:
        with contextlib.suppress(OSError):  # A log on a full disk must not end the run.
            self._console.print(Text(message), soft_wrap=True)

    def show(self, status: Status, figures: Mapping[str, float], done: float) -> None:
        minutes, seconds = divmod(round(status.trained_s), 60)
        parts = [f"{minutes}:{seconds:02d}", f"{status.env_steps:,} steps"]
        parts += [f"{status.updates:,} updates"]
        parts += [form.format(figures[tag]) for tag, form in _FIGURES.items() if tag in figures]
        if status.identities:
            parts.append(f"{status.identities:,} identities")
        if status.faults:
            parts.append(f"{status.faults:,} broken worlds")
        if status.restarts:
            parts.append(f"{status.restarts:,} restarts")
        line = "  ".join(parts)
        if self._console.is_terminal:
            self._live.start()
            self._live.update(Group(Text(line), ProgressBar(1, done)), refresh=True)
        else:
            self.say(line)

    def close(self) -> None:
        self._live.stop()
