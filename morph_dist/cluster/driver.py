"""One spell of training: start the roles, keep them going, save, and stop."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from morph_dist.cluster.assembly import first_encoder
from morph_dist.cluster.crew import Crew
from morph_dist.cluster.flow import Flow
from morph_dist.cluster.ledger import Ledger
from morph_dist.cluster.needs import LEARNER, check_machine, with_gpus
from morph_dist.cluster.parcel import pack
from morph_dist.cluster.pool import Lost, Pool, SerialPool
from morph_dist.cluster.registry import Registry
from morph_dist.cluster.saver import Saver
from morph_dist.cluster.signals import stop_requests
from morph_dist.core import sources
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import State
from morph_dist.core.records import Weights
from morph_dist.core.run import Manifest, Run, Status
from morph_dist.core.settings import RecoverySettings
from morph_dist.core.spec import TaskSpec
from morph_dist.display.progress import Progress

REPORT_S = 5.0
ACTORS_PER_GENERATION = 2**32


@dataclass(frozen=True)
class Plan:
    """Where this spell runs, and for how long."""

    serial: bool
    address: str | None
    seconds: float
    step_limit: float


def drive(run: Run, manifest: Manifest, spec: TaskSpec, plan: Plan, progress: Progress) -> None:
    """Train until either limit is reached. A stop signal saves, then raises KeyboardInterrupt."""
    launched = time.monotonic()
    sources.bind(manifest.task, run.folder)
    settings = manifest.settings
    checkpoint = run.checkpoints.latest()
    state = checkpoint.state if checkpoint else {}
    status = Status(**state.get("status", {}))
    ledger = Ledger(run, status, settings.recovery, progress)
    registry = Registry(run.journal(), _encoder(run, manifest, spec), ledger.disk, status)
    with _pool(plan, manifest.task, settings.recovery) as pool:
        settings = with_gpus(settings, pool.gpus())
        saver = Saver(run, pool, settings.replay, status, ledger.report)
        crew = Crew(pool, saver, registry, manifest.task, spec, settings, status, ledger.report)
        crew.assemble(state.get("crew") or _first_crew(manifest))
        flow = Flow(pool, crew, registry, ledger, spec, settings, state.get("flow"))
        # Only a resume that has worked may change the stored settings.
        ledger.disk.write(partial(run.write_manifest, manifest))
        with stop_requests() as stop:
            with contextlib.suppress(Lost):
                progress.say(
                    f"Training from step {status.env_steps:,}, {pool.call(LEARNER, 'hardware')}. "
                    f"The roles took {time.monotonic() - launched:.0f} s to start."
                )
            _Spell(manifest, spec, plan, crew, flow, ledger).train(stop)
    if stop.is_set():
        raise KeyboardInterrupt


def _encoder(run: Run, manifest: Manifest, spec: TaskSpec) -> Weights:
    if run.releases.kept():
        return run.releases.latest_encoder()
    return run.inheritance("encoder") if manifest.origin else first_encoder(spec)


def _first_crew(manifest: Manifest) -> State:
    """An actor's index picks its episodes, and an ancestor's must not be met as new evidence."""
    generation = manifest.origin.generation if manifest.origin else 0
    return {"next_index": generation * ACTORS_PER_GENERATION, "actors": []}


class _Spell:
    def __init__(
        self, manifest: Manifest, spec: TaskSpec, plan: Plan, crew: Crew, flow: Flow, ledger: Ledger
    ) -> None:
        self._manifest = manifest
        self._spec = spec
        self._plan = plan
        self._crew = crew
        self._flow = flow
        self._ledger = ledger
        self._began = time.monotonic()
        self._interval_s = 60 * manifest.settings.checkpoint_minutes
        self._next_save_s = self._interval_s
        self._scaling_to: int | None = None

    def train(self, stop: threading.Event) -> None:
        crew, ledger, status = self._crew, self._ledger, self._ledger.status
        status.state = "running"
        ledger.publish(now=True)
        trained_before_s = status.trained_s
        while not (stop.is_set() or crew.failure) and self._elapsed_s < self._plan.seconds:
            self._follow_scale_request()
            if not self._flow.advance(self._plan.step_limit):
                break
            status.trained_s = trained_before_s + self._elapsed_s
            if ledger.meters.age_s >= REPORT_S:
                self._draw()
            if self._elapsed_s >= self._next_save_s:
                self._save()
        self._save()
        self._draw()
        if not stop.is_set():
            self._flow.review_last()
        ledger.disk.write(ledger.dashboard.flush)
        status.state = "failed" if crew.failure else "stopped" if stop.is_set() else "finished"
        ledger.publish(now=True)
        if crew.failure:
            raise crew.failure

    @property
    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began

    def _save(self) -> None:
        began_s = self._elapsed_s
        self._flow.save()
        # The next one starts early enough to be on disk when the interval is over.
        lead_s = min(2 * (self._elapsed_s - began_s), self._interval_s / 2)
        self._next_save_s = self._elapsed_s + self._interval_s - lead_s

    def _draw(self) -> None:
        plan, steps = self._plan, self._ledger.status.env_steps
        self._ledger.draw(done=max(self._elapsed_s / plan.seconds, steps / plan.step_limit))

    def _follow_scale_request(self) -> None:
        """A request is withdrawn once the status shows what came of it."""
        ledger, run = self._ledger, self._ledger.run
        asked = run.asked_scale()
        if asked is not None and asked != self._scaling_to:
            self._scaling_to = asked
            try:
                if not self._plan.address:
                    wanted = dataclasses.replace(self._manifest.settings, actors=asked)
                    check_machine(self._spec, wanted)
                self._crew.scale(asked)
            except MorphError as error:
                ledger.report(str(error))
        if self._scaling_to is not None and self._crew.is_settled:
            settings = dataclasses.replace(self._manifest.settings, actors=ledger.status.actors)
            self._manifest = dataclasses.replace(self._manifest, settings=settings)
            ledger.disk.write(partial(run.write_manifest, self._manifest))
            ledger.publish(now=True)
            if run.asked_scale() == self._scaling_to:
                run.withdraw_scale()
            self._scaling_to = None


@contextlib.contextmanager
def _pool(plan: Plan, task: str, settings: RecoverySettings) -> Iterator[Pool]:
    if plan.serial:
        with contextlib.closing(SerialPool()) as serial:
            yield serial
        return
    # A serial run never imports Ray.
    from morph_dist.cluster.ray_pool import RayPool
    from morph_dist.cluster.ray_session import ray_session

    parcel = pack(task, travels=bool(plan.address))
    with ray_session(plan.address), contextlib.closing(RayPool(settings, parcel)) as pool:
        yield pool
