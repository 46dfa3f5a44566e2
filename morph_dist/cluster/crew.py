"""Keeps the roles running: starts them, replaces those that are lost, and scales the actors."""

import contextlib
import dataclasses
import itertools
import secrets
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from morph_dist.cluster import assembly
from morph_dist.cluster.needs import ACTOR, LEARNER, MEMORY, REPLAY, REVIEWER, kind, needs
from morph_dist.cluster.pool import Faulted, Lost, Place, Pool, Unplaced
from morph_dist.cluster.registry import Registry
from morph_dist.cluster.saver import Saver
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import State, Store
from morph_dist.core.run import Status
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec

POLL_S = 0.25


class Crew:
    """A lost learner or shard goes back to the last checkpoint, and lost memory to the journal.

    A lost actor does not, since it would then make chunks again that replay already has. Its
    successor gets an index that the run has never used, and so new episodes.
    """

    def __init__(
        self,
        pool: Pool,
        saver: Saver,
        registry: Registry,
        task: str,
        spec: TaskSpec,
        settings: Settings,
        status: Status,
        report: Callable[[str], None],
    ) -> None:
        self._pool = pool
        self._saver = saver
        self._registry = registry
        self._task = task
        self._spec = spec
        self._settings = settings
        self._status = status
        self._report = report
        shards = [f"{REPLAY} {shard}" for shard in range(settings.replay.own_shards)]
        self._stateful = [LEARNER, *shards]
        self._wanted = [*self._stateful, REVIEWER] + [MEMORY] * settings.memory.is_used_by(spec)
        self._starting: dict[str, State | None] = {}
        self._up = status.roles
        self._tries: Counter[str] = Counter()
        self._next_index = 0
        self._resumed_actors: list[State] = []
        self._has_started = False
        addresses = settings.replay.addresses
        self._stores = {at: assembly.reverb_at(at, spec, settings) for at in addresses}
        self.failure: MorphError | None = None
        """Set when an actor, memory or the reviewer is given up. The run can still be saved."""

    @property
    def actors(self) -> list[str]:
        """Those that may be given work."""
        return [role for role in self._wanted if kind(role) == ACTOR and role in self._up]

    @property
    def stores(self) -> list[Store]:
        """Those that are up, unless replay is embedded."""
        return list(self._stores.values())

    @property
    def can_save(self) -> bool:
        return all(role in self._up for role in self._stateful)

    @property
    def is_settled(self) -> bool:
        return not self._starting and self._up.keys() == set(self._wanted)

    def is_free(self, role: str) -> bool:
        return role in self._up and self._pool.is_free(role)

    def assemble(self, state: State | None) -> None:
        """Start every role, and wait for them."""
        if self._settings.replay.address:
            # A server of the user's does not go back to the checkpoint, so neither may the actors.
            self._next_index = secrets.randbits(60)
        elif state:
            self._next_index = state["next_index"]
            self._resumed_actors = list(state["actors"])
        for role in self._wanted:
            self._start(role)
        self.scale(self._settings.actors)
        self._resumed_actors.clear()
        while not self.is_settled:
            self.poll()
            if self.failure:
                raise self.failure
        self._has_started = True

    def scale(self, count: int) -> None:
        """An actor that is no longer wanted finishes its chunk first."""
        actors = [role for role in self._wanted if kind(role) == ACTOR]
        for role in actors[count:]:
            self._wanted.remove(role)
        taken = {*self._wanted, *self._up, *self._starting}
        names = (f"{ACTOR} {number}" for number in itertools.count())
        vacant = (name for name in names if name not in taken)
        for role in itertools.islice(vacant, max(0, count - len(actors))):
            self._wanted.append(role)
            self._tries.pop(role, None)
            self._start(role)

    def poll(self) -> list[tuple[str, Any]]:
        """The jobs that have ended, and the `Lost` of each role that has been lost."""
        for role in self._up.keys() - set(self._wanted):
            if self._pool.is_free(role):
                self._pool.stop(role)
                del self._up[role]
        results = []
        for role, result in self._pool.finished(POLL_S):
            if isinstance(result, Place):
                with contextlib.suppress(Lost):
                    self._welcome(role, result)
                continue
            results.append((role, result))
            if isinstance(result, Lost):
                self._replace(role, result)
            elif role not in self._stateful:
                self._tries.pop(role, None)
        self._status.actors = sum(kind(role) == ACTOR for role in self._up)
        return results

    def save(self, state: State) -> None:
        """Write a checkpoint, with `state` in it. No actor may be at work. May raise `Lost`."""
        actors = [self._pool.call(actor, "state") for actor in self.actors]
        self._saver.save(state | {"crew": {"next_index": self._next_index, "actors": actors}})
        for role in self._stateful:
            self._tries.pop(role, None)

    def _start(self, role: str) -> None:
        task, spec, settings = self._task, self._spec, self._settings
        resumed = None
        factory: Callable[[], Any]
        if role == LEARNER:
            factory = partial(assembly.build_learner, spec, settings)
        elif role == REVIEWER:
            factory = partial(assembly.build_reviewer, task, spec, settings)
        elif role == MEMORY:
            factory = partial(assembly.build_owner, settings)
        elif kind(role) == REPLAY:
            factory = assembly.shard_factory(spec, settings, int(role.split()[1]))
        else:
            resumed = self._resumed_actors.pop(0) if self._resumed_actors else None
            index = resumed["index"] if resumed else self._next_index
            self._next_index += not resumed
            encoder = self._registry.encoder
            factory = partial(assembly.build_actor, task, spec, settings, index, encoder)
        self._starting[role] = resumed
        self._pool.start(role, factory, needs(role, settings))

    def _welcome(self, role: str, place: Place) -> None:
        if role in self._stateful:
            self._saver.restore(role)
        elif role == MEMORY:
            self._pool.call(role, "hear", self._registry.news_from(0))
        elif resumed := self._starting[role]:
            self._pool.call(role, "restore", resumed)
        if kind(role) == REPLAY:
            self._stores[role] = self._link(role, place)
        self._pool.trust(role)
        del self._starting[role]
        self._up[role] = dataclasses.asdict(place)

    def _link(self, role: str, place: Place) -> Store:
        if self._settings.replay.store == "ring":
            return self._pool.link(role)
        host = f"[{place.host}]" if ":" in place.host else place.host
        address = f"{host}:{self._pool.call(role, 'port')}"
        return assembly.reverb_at(address, self._spec, self._settings)

    def _replace(self, role: str, loss: Lost) -> None:
        place = self._up.pop(role, None)
        self._starting.pop(role, None)
        self._stores.pop(role, None)
        cause, *details = loss.args
        event = f"{role} on {place['host']} {cause}." if place else f"{role} {cause}."
        self._tries[role] += 1
        most = self._settings.recovery.restarts
        if role not in self._wanted:
            self._report(event)
        elif isinstance(loss, Faulted):
            who = f"{role} on {place['host']}" if place else role
            advice = "Mend the task, and the same command resumes the run."
            self._give_up(role, f"In {who}, {cause}\n{advice}")
        elif (
            isinstance(loss, Unplaced) and kind(role) == ACTOR and self._has_started and self.actors
        ):
            self._wanted.remove(role)
            self._report(f"{event} The run goes on without it.")
        elif isinstance(loss, Unplaced):
            self._give_up(role, event)
        elif self._tries[role] > most:
            advice = f"It has failed {self._tries[role]} times in a row, so the run stops."
            self._give_up(role, "\n".join([f"{event} {advice}", *details]))
        else:
            self._status.restarts += 1
            self._report(f"{event} Restarting it, try {self._tries[role]} of {most}.")
            self._start(role)

    def _give_up(self, role: str, message: str) -> None:
        self._wanted.remove(role)
        self._status.incidents.append(message.splitlines()[0])
        self.failure = self.failure or MorphError(message)
        if role in self._stateful:
            raise MorphError(message)
