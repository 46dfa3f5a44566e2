"""One spell of training: start the roles, keep them going, save, and stop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator

from morph_dist.cluster.assembly import LEARNER, factories
from morph_dist.cluster.flow import Flow
from morph_dist.cluster.pool import Pool, SerialPool
from morph_dist.core.run import Manifest, Run
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec
from morph_dist.display.progress import Progress

REPORT_S = 5.0


def drive(
    run: Run,
    manifest: Manifest,
    spec: TaskSpec,
    serial: bool,
    seconds: float,
    step_limit: float,
    progress: Progress,
) -> None:
    """Train until either limit is reached. A stop signal saves, then raises KeyboardInterrupt."""
    launched = time.monotonic()
    settings = manifest.settings
    with contextlib.closing(_pool(manifest.task, spec, settings, serial)) as pool:
        paths = pool.call(LEARNER, "warm_up")
        flow = Flow(run, pool, spec, settings, progress)
        # Only a resume that has worked may change the stored settings.
        run.write_manifest(manifest)
        with contextlib.closing(flow.dashboard), _stop_requests() as stop:
            progress.say(
                f"Training from step {flow.status.env_steps:,}, "
                f"{'compiled' if paths['compiled'] else 'uncompiled'} and in "
                f"{'bf16' if paths['bf16'] else 'float32'}. "
                f"The roles took {time.monotonic() - launched:.0f} s to start."
            )
            _Spell(run, flow, progress, seconds, step_limit).train(settings, stop)
    if stop.is_set():
        raise KeyboardInterrupt


class _Spell:
    def __init__(
        self, run: Run, flow: Flow, progress: Progress, seconds: float, step_limit: float
    ) -> None:
        self._run = run
        self._flow = flow
        self._progress = progress
        self._seconds = seconds
        self._step_limit = step_limit
        self._began = time.monotonic()

    def train(self, settings: Settings, stop: threading.Event) -> None:
        flow, status = self._flow, self._flow.status
        status.state = "running"
        self._run.write_status(status)
        trained_before_s = status.trained_s
        saved_s = 0.0
        while not stop.is_set() and self._elapsed_s < self._seconds:
            if not flow.advance(self._step_limit):
                break
            status.trained_s = trained_before_s + self._elapsed_s
            if flow.meters.age_s >= REPORT_S:
                self._report()
            if self._elapsed_s - saved_s >= 60 * settings.checkpoint_minutes:
                flow.save()
                saved_s = self._elapsed_s
        flow.save()
        self._report()
        if not stop.is_set():
            flow.review_last()
        status.state = "stopped" if stop.is_set() else "finished"
        self._run.write_status(status)

    @property
    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began

    def _report(self) -> None:
        flow, status = self._flow, self._flow.status
        flow.dashboard.add(flow.meters.read(status))
        flow.dashboard.draw(status.env_steps)
        self._run.write_status(status)
        done = max(self._elapsed_s / self._seconds, status.env_steps / self._step_limit)
        self._progress.show(status, flow.dashboard.latest, done)


def _pool(task: str, spec: TaskSpec, settings: Settings, serial: bool) -> Pool:
    roles = factories(task, spec, settings)
    if serial:
        return SerialPool(roles)
    from morph_dist.cluster.ray_pool import RayPool  # A serial run never imports Ray.

    return RayPool(roles, learner_gpus=int(settings.learner.device == "cuda"))


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM asks for a stop. A second Ctrl-C forces one."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    asked_at = math.inf

    def request(number: int, frame: object) -> None:
        nonlocal asked_at
        asked_at = min(asked_at, time.monotonic())
        stop.set()
        # A wrapper that passes on the terminal's signal makes one Ctrl-C arrive twice.
        if number == signal.SIGINT and time.monotonic() - asked_at > 1:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
