"""Moves chunks, weights and candidates between the roles."""

import dataclasses
import math

from morph_dist.actors.actor import Harvest
from morph_dist.cluster.assembly import LEARNER, REVIEWER, actor_names
from morph_dist.cluster.meters import Meters
from morph_dist.cluster.pool import Pool
from morph_dist.core.checkpoints import Checkpoint
from morph_dist.core.protocols import State
from morph_dist.core.records import Chunk, Weights
from morph_dist.core.reviews import headline
from morph_dist.core.run import Run, Status, plain
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec
from morph_dist.display.dashboard import Dashboard
from morph_dist.display.progress import Progress
from morph_dist.learner.learner import Lesson
from morph_dist.perception.perceiver import ENCODER_VERSION
from morph_dist.replay.limiter import Limiter
from morph_dist.reviewer.reviewer import Finding

UPDATES_PER_JOB = 32
SLACK_CHUNKS = 2
FILM_EVERY = 5
POLL_S = 0.25


class Flow:
    """Which job starts next depends on counters alone, so a serial run can be repeated exactly."""

    def __init__(
        self, run: Run, pool: Pool, spec: TaskSpec, settings: Settings, progress: Progress
    ) -> None:
        self._run = run
        self._pool = pool
        self._progress = progress
        self._actors = actor_names(settings)
        self._chunk_steps = settings.actor.worlds * settings.actor.chunk_steps
        updates_per_step = settings.replay.samples_per_insert / settings.learner.batch_size
        self._limiter = Limiter(
            updates_per_step,
            settings.replay.warmup_steps,
            settings.learner.model_every,
            slack=SLACK_CHUNKS * settings.actors * self._chunk_steps * updates_per_step,
        )
        reviewer = settings.reviewer
        review_decisions = reviewer.episode_count(spec.max_decisions) * spec.max_decisions
        self._review_every = math.ceil(review_decisions / reviewer.share)
        self._next_review = 0
        self._reviews = len(run.reviews())
        self._best = run.releases.best()
        self._waiting_chunks: list[Chunk] = []
        self._actor_states: dict[str, State] = {}
        # For each role at work, the newest lesson and the counters when its job began.
        self._jobs: dict[str, tuple[Lesson, Status]] = {}
        self.status = Status()
        if checkpoint := run.checkpoints.latest():
            self._restore(checkpoint)
        self.status.actors = settings.actors
        self.status.encoder_version = ENCODER_VERSION
        self._lesson: Lesson = pool.call(LEARNER, "train", [], 0)
        self.dashboard = Dashboard(run.tensorboard, self.status.env_steps)
        self.meters = Meters([LEARNER, REVIEWER, *self._actors], self.status)

    def advance(self, step_limit: float) -> bool:
        """Start what may start, and take in what has ended. False once nothing is left to do."""
        rounds = min(self._limiter.rounds_owed, -(-UPDATES_PER_JOB // self._limiter.round_updates))
        if (rounds or self._waiting_chunks) and self._pool.is_free(LEARNER):
            self._start_lesson(rounds)
        if self.status.env_steps >= self._next_review and self._pool.is_free(REVIEWER):
            self._next_review = self.status.env_steps + self._review_every
            self._start_review(film=self._reviews % FILM_EVERY == 0)
        for actor in self._actors:
            if self._pool.is_free(actor) and self._may_collect(step_limit):
                self._start(actor, "collect", self._lesson.weights)
        if not self._jobs:
            return False
        self._receive()
        return True

    def save(self) -> None:
        """Let actors and learner come to rest, so that every chunk made is in replay, and save."""
        while self._jobs.keys() - {REVIEWER} or self._waiting_chunks:
            if self._waiting_chunks and self._pool.is_free(LEARNER):
                self._start_lesson(rounds=0)
            self._receive()
        self._actor_states |= {actor: self._pool.call(actor, "state") for actor in self._actors}
        learner = self._pool.call(LEARNER, "state")
        state = {
            "status": plain(self.status),
            "credit": self._limiter.credit,
            "next_review": self._next_review,
            "actors": self._actor_states,
            "learner": learner,
        }
        starts = learner["store"]["block_starts"]
        blocks = ((start, self._pool.call(LEARNER, "replay_block", start)) for start in starts)
        self._run.checkpoints.add(self._lesson.weights, state, blocks)

    def review_last(self) -> None:
        """Review the weights that the run ends with, unless that has been done."""
        self._finish_jobs()
        reviews = self._run.reviews()
        now = self.status.env_steps, self.status.updates
        if not reviews or (reviews[-1]["env_steps"], reviews[-1]["updates"]) != now:
            self._start_review(film=True)
            self._finish_jobs()

    def _restore(self, checkpoint: Checkpoint) -> None:
        state = checkpoint.state()
        self.status = Status(**state["status"])
        self._limiter.credit = state["credit"]
        self._next_review = state["next_review"]
        self._actor_states = state["actors"]
        for actor in self._actor_states.keys() & self._actors:
            self._pool.call(actor, "restore", self._actor_states[actor])
        self._pool.call(LEARNER, "restore", checkpoint.weights(), state["learner"])
        for start in state["learner"]["store"]["block_starts"]:
            self._pool.call(LEARNER, "restore_replay_block", start, checkpoint.replay_block(start))

    def _may_collect(self, step_limit: float) -> bool:
        under_way = len(self._jobs.keys() & self._actors) * self._chunk_steps
        has_room = self._limiter.may_insert and len(self._waiting_chunks) <= len(self._actors)
        return has_room and self.status.env_steps + under_way < step_limit

    def _start(self, role: str, method: str, *arguments: object) -> None:
        self._jobs[role] = self._lesson, dataclasses.replace(self.status)
        self.meters.began(role)
        self._pool.submit(role, method, *arguments)

    def _start_lesson(self, rounds: int) -> None:
        chunks, self._waiting_chunks = self._waiting_chunks, []
        self._limiter.updated(rounds * self._limiter.round_updates)
        self._start(LEARNER, "train", chunks, rounds)

    def _start_review(self, film: bool) -> None:
        self._start(REVIEWER, "review", self._lesson.candidate, self._best, film)

    def _finish_jobs(self) -> None:
        while self._jobs:
            self._receive()

    def _receive(self) -> None:
        for role, result in self._pool.finished(POLL_S):
            self.meters.ended(role)
            lesson, then = self._jobs.pop(role)
            age = [self.status.updates - then.updates]
            if role == LEARNER:
                self._take_lesson(result)
            elif role == REVIEWER:
                self._take_finding(result, lesson.candidate, then)
                self.dashboard.add({"weight_age/reviewer": age})
            else:
                self._take_harvest(result)
                self.dashboard.add({"weight_age/actor": age})

    def _take_lesson(self, lesson: Lesson) -> None:
        self._lesson = lesson
        self.status.updates = int(lesson.weights["version"])
        self.status.replay_steps = lesson.replay_steps
        self.dashboard.add(lesson.samples)

    def _take_harvest(self, harvest: Harvest) -> None:
        steps = harvest.chunk.step_count
        self.status.env_steps += steps
        self.status.episodes += len(harvest.samples["train/return"])
        self.status.faults += len(harvest.faults)
        self._limiter.inserted(steps, self.status.env_steps)
        self._waiting_chunks.append(harvest.chunk)
        self.dashboard.add(harvest.samples)
        for dump in harvest.faults:
            self._run.add_fault(dump)

    def _take_finding(self, finding: Finding, candidate: Weights, then: Status) -> None:
        review = finding.review
        provenance = ("env_steps", "updates", "trained_s", "encoder_version")
        record = {name: getattr(then, name) for name in provenance} | plain(review)
        release = self._run.releases.add(candidate, record) if review.verdict.passed else None
        record["release"] = release
        self._run.add_review(record)
        self._reviews += 1
        if review.verdict.passed and (not self._best or review.evidence.rank > self._best.rank):
            self._best = review.evidence
        self.dashboard.add_review(review, finding.gif, then.env_steps)
        self._progress.say(headline(record))
