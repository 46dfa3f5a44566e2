"""Moves the state of the learner and of replay into checkpoints, and back."""

from collections.abc import Callable

from morph_dist.cluster.needs import LEARNER, REPLAY
from morph_dist.cluster.pool import Pool
from morph_dist.core.checkpoints import BlockFiles, Checkpoint
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import State
from morph_dist.core.run import Run, Status
from morph_dist.core.settings import ReplaySettings


class Saver:
    """Either method may raise `Lost`, and can then be called again."""

    def __init__(
        self,
        run: Run,
        pool: Pool,
        replay: ReplaySettings,
        status: Status,
        report: Callable[[str], None],
    ) -> None:
        self._run = run
        self._checkpoints = run.checkpoints
        self._releases = run.releases
        self._rollback = run.releases.last_rollback()
        self._pool = pool
        self._status = status
        self._report = report
        # The roles that keep replay, and the way to their `Keeper`.
        self._keepers = {f"{REPLAY} {shard}": "" for shard in range(replay.own_shards)}
        if replay.is_embedded:
            self._keepers[LEARNER] = "store."
        self._sound: Checkpoint | None = None
        self._saved: BlockFiles = {}

    def save(self, state: State) -> None:
        replay = {role: self._ask(role, "state") for role in self._keepers}
        learner = self._pool.call(LEARNER, "state")
        self._sound = self._checkpoints.add(
            state | {"learner": learner, "replay": replay, "rollback": self._rollback},
            blocks={role: kept["blocks"] for role, kept in replay.items()},
            fetch=lambda role, name: self._ask(role, "block", name),
            saved=self._saved,
            previous=self._sound,
        )
        self._saved = dict(self._sound.blocks)
        self._status.checkpoint = self._sound.number

    def restore(self, role: str) -> None:
        """Bring a learner or a shard that has just started up to the latest checkpoint."""
        self._saved.pop(role, None)
        checkpoint = self._sound = self._checkpoints.latest(self._report)
        if role == LEARNER:
            self._restore_learner(checkpoint)
        if checkpoint is None:
            return
        if role in self._keepers:
            self._restore_replay(role, checkpoint)
        self._status.checkpoint = self._status.restored_checkpoint = checkpoint.number

    def _restore_learner(self, checkpoint: Checkpoint | None) -> None:
        """A rollback that the checkpoint has not heard of replaces its weights."""
        if checkpoint:
            self._pool.call(LEARNER, "restore", checkpoint.state["learner"])
        elif self._run.manifest().origin:
            self._pool.call(LEARNER, "return_to", self._run.inheritance("weights"))
        if self._rollback not in (None, checkpoint and checkpoint.state["rollback"]):
            self._pool.call(LEARNER, "return_to", self._releases.load(self._rollback).weights)

    def _restore_replay(self, role: str, checkpoint: Checkpoint) -> None:
        lost = []
        for name, file in checkpoint.blocks[role].items():
            try:
                block = self._checkpoints.read_block(file)
            except MorphError as error:
                self._report(str(error))
                lost.append(name)
            else:
                self._ask(role, "restore_block", name, block)
        self._ask(role, "restore", checkpoint.state["replay"][role], lost)
        # A lost block changes its neighbours too, so then all are saved afresh.
        if not lost:
            self._saved[role] = checkpoint.blocks[role]

    def _ask(self, role: str, method: str, *arguments: object) -> State:
        return self._pool.call(role, self._keepers[role] + method, *arguments)
