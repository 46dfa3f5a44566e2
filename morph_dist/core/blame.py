"""Names the world, and the cause, when a task's own code raises or hangs."""

import contextlib
import functools
import os
import signal
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from morph_dist.core.errors import MorphError, WorldError

STEP_S = 30.0
FIRST_TIME = 4
"""A first step or reset may compile, so it gets this much more time."""
MAKING = 20
TICK_S = 0.2
GRACE_S = 10.0
"""How long a call that has hung gets to notice its interruption."""
SHOWN_FRAMES = 4
_OWN_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<")


class _Interrupted(BaseException):
    """No `except Exception` in a task swallows it."""


@dataclass
class _Call:
    blame: "Blame"
    deed: str
    limit_s: float
    watched: int | range | None = None
    waited_s: float = 0.0
    verdict: WorldError | None = None


_calls: dict[int, _Call] = {}
"""By thread."""


class Blame:
    """Set `world` before each world's turn. That is all that a turn costs: no clock is read."""

    def __init__(self, task: str, step_s: float = STEP_S) -> None:
        self.task = task
        self.world: int | range = 0
        self.describe: Callable[[int], str] = lambda world: ""
        """What else is known of a world, such as its seed."""
        self.single_out: Callable[[list[FrameType]], int | None] = lambda frames: None
        """Which of a range of worlds a stack belongs to."""
        self._step_s = step_s
        self._done: set[str] = set()

    @contextlib.contextmanager
    def during(self, deed: str) -> Iterator[None]:
        """`deed` is "making", "reset", "step" or the like."""
        allowance = MAKING if deed == "making" else 1 if deed in self._done else FIRST_TIME
        call, thread = _Call(self, deed, allowance * self._step_s), threading.get_ident()
        _start_watching(os.getpid())
        if thread == threading.main_thread().ident:
            _accept_interruptions()
        outer, _calls[thread] = _calls.get(thread), call
        try:
            yield
        except _Interrupted:
            raise call.verdict or self.error(f"hung in its {deed}") from None
        except MorphError:
            raise
        except (Exception, SystemExit) as error:
            stack = list(traceback.walk_tb(error.__traceback__))[1:]
            cause = f"{type(error).__name__}: {error}"
            raise self.error(f"raised in its {deed}: {cause}", stack) from error
        finally:
            del _calls[thread]
            if outer:
                _calls[thread] = outer
        self._done.add(deed)

    def error(self, event: str, stack: list[tuple[FrameType, int]] | None = None) -> WorldError:
        world = self.world
        if isinstance(world, range):
            found = 0 if len(world) == 1 else self.single_out([frame for frame, _ in stack or []])
            world = world if found is None else world[found]
        if isinstance(world, range):
            who = f"one of worlds {world[0]} to {world[-1]}"
        else:
            who = f"world {world}{self.describe(world)}"
        return WorldError(f"{self.task}: {who} {event}{_places(stack or [])}")


def _places(stack: list[tuple[FrameType, int]]) -> str:
    """The last calls in the user's own files, and the last in any library but MORPH."""
    calls = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in stack]
    calls = [call for call in calls if not call[0].startswith(_OWN_FOLDER)]
    shown = [call for call in calls[:-1] if not call[0].startswith(_LIBRARIES)] + calls[-1:]
    return "".join("\n  at {}:{}, in {}".format(*call) for call in shown[-SHOWN_FRAMES:])


def is_waiting() -> bool:
    """Whether a task's code has kept this process waiting. Raises once that has hung."""
    calls = list(_calls.values())
    for call in calls:
        if call.verdict:
            raise call.verdict
    return any(call.waited_s for call in calls)


@functools.cache
def _start_watching(process: int) -> None:
    threading.Thread(target=_watch, name="blame", daemon=True).start()


@functools.cache
def _accept_interruptions() -> None:
    # Nothing else wants this signal, and a stray one is harmless.
    signal.signal(signal.SIGURG, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    call = _calls.get(threading.get_ident())
    if call and call.verdict:
        raise _Interrupted


def _watch() -> None:
    """Time passes only by ticks, so a process that was suspended blames nobody for it."""
    while True:
        time.sleep(TICK_S)
        for thread, call in list(_calls.items()):
            is_stuck = call.watched == call.blame.world
            call.watched = call.blame.world
            call.waited_s = call.waited_s + TICK_S if is_stuck else 0.0
            if call.waited_s >= call.limit_s:
                _end(thread, call)


def _end(thread: int, call: _Call) -> None:
    if call.verdict is None:
        stack = list(traceback.walk_stack(sys._current_frames()[thread]))[::-1]
        event = f"hung in its {call.deed} for {call.limit_s:g} s (recovery.step_s)"
        call.verdict = call.blame.error(event, stack)
    if thread == threading.main_thread().ident:
        signal.pthread_kill(thread, signal.SIGURG)
    if call.waited_s >= call.limit_s + GRACE_S:
        # Native code cannot be interrupted. What a run has on disk is whole at every moment.
        print(f"{call.verdict}\nIt cannot be interrupted, so this process ends.", file=sys.stderr)
        sys.stderr.flush()
        os._exit(2)
