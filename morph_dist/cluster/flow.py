"""Moves chunks, weights, candidates and sightings between the roles."""

import contextlib
import copy
import dataclasses
import math
from functools import partial
from typing import Any

from morph_dist.actors.actor import Harvest
from morph_dist.cluster.crew import Crew
from morph_dist.cluster.ledger import Ledger
from morph_dist.cluster.needs import ACTOR, LEARNER, MEMORY, REPLAY, REVIEWER, kind
from morph_dist.cluster.outages import Outage
from morph_dist.cluster.plasticity import Plasticity
from morph_dist.cluster.pool import Lost, Pool
from morph_dist.cluster.promotion import Promotion
from morph_dist.cluster.registry import Registry
from morph_dist.core.errors import ReplayDown
from morph_dist.core.protocols import State
from morph_dist.core.records import Chunk, Digest, Weights
from morph_dist.core.run import Status
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec
from morph_dist.learner.learner import Lesson
from morph_dist.memory.chores import Chore
from morph_dist.replay.limiter import Limiter
from morph_dist.reviewer.reviewer import Finding

UPDATES_PER_JOB = 64
SLACK_CHUNKS = 2


class Flow:
    """Which job starts next depends on counters alone, so a serial run can be repeated exactly."""

    def __init__(
        self,
        pool: Pool,
        crew: Crew,
        registry: Registry,
        ledger: Ledger,
        spec: TaskSpec,
        settings: Settings,
        state: State | None,
    ) -> None:
        self._pool = pool
        self._crew = crew
        self._registry = registry
        self._ledger = ledger
        self._status = ledger.status
        self._settings = settings
        self._promotion = Promotion(ledger.run, ledger.disk, ledger.dashboard, ledger.progress)
        # Replay may be out of reach for the learner alone, or for the actors alone.
        self._outages = {
            role: Outage(settings.recovery, ledger.report) for role in (ACTOR, LEARNER)
        }
        self._chunk_steps = settings.actor.worlds * settings.actor.chunk_steps
        self._limiter = Limiter(
            settings.replay.samples_per_insert / settings.learner.batch_size,
            settings.replay.warmup_steps,
            settings.learner.model_every,
            credit=state["credit"] if state else 0.0,
            spare_per_step=settings.replay.spare_samples / settings.learner.batch_size,
        )
        reviewer = settings.reviewer
        review_decisions = reviewer.episode_count(spec.max_decisions) * spec.max_decisions
        self._review_every = math.ceil(review_decisions / reviewer.share)
        self._next_review = state["next_review"] if state else 0
        self._waiting_chunks: list[Chunk | Digest] = []
        # For each role at work, the counters when its job began.
        self._jobs: dict[str, Status] = {}
        self._plasticity = Plasticity(settings.encoder, state and state["plasticity"])
        self._chore: Chore
        self._under_review: tuple[Weights, Weights]
        """Control's weights and the encoder."""
        self._shared_weights: Any = None
        self._shared_release: Any = None
        self._lesson: Lesson
        self._needs_lesson = True
        """The last lesson no longer tells how the learner or replay stands."""
        self._refresh()

    def advance(self, step_limit: float) -> bool:
        """Start what may start, and take in what has ended. False once nothing is left to do."""
        self._start_admission()
        if self._crew.is_free(MEMORY) and (
            chore := self._plasticity.chore(self._status.identities)
        ):
            self._start_chore(chore)
        self._teach()
        if self._status.env_steps >= self._next_review and self._crew.is_free(REVIEWER):
            self._next_review = self._status.env_steps + self._review_every
            self._start_review(self._promotion.wants_film)
        if self._crew.is_free(REVIEWER):
            self._start_encoder_review()
        actors = self._crew.actors
        turn = self._status.chunks % max(1, len(actors))
        for actor in actors[turn:] + actors[:turn]:
            if self._crew.is_free(actor) and self._may_collect(len(actors), step_limit):
                self._start_collection(actor)
        self._teach()
        if not self._jobs and self._crew.is_settled:
            return False
        self._receive()
        return True

    def save(self) -> None:
        """Let actors and learner come to rest, so that every chunk made is in replay, and save."""
        while True:
            self._start_admission()
            if self._waiting_chunks and self._may_teach:
                self._start_lesson(rounds=0)
            at_rest = self._jobs.keys() <= {REVIEWER} and not self._waiting_chunks
            if at_rest and self._crew.can_save:
                flow: State = {"credit": self._limiter.credit, "next_review": self._next_review}
                flow["plasticity"] = self._plasticity.state()
                state = {"status": self._ledger.counters(), "flow": flow}
                with contextlib.suppress(Lost):
                    return self._ledger.disk.write(partial(self._crew.save, state))
            self._receive()

    def review_last(self) -> None:
        """Review the weights that the run ends with, unless that has been done."""
        while not self._crew.failure and (
            self._jobs or not self._promotion.has_reviewed(self._status)
        ):
            if not self._jobs and self._crew.is_free(REVIEWER):
                self._start_review(film=True)
            self._receive()

    @property
    def _has_replay(self) -> bool:
        return self._settings.replay.is_embedded or bool(self._crew.stores)

    @property
    def _may_teach(self) -> bool:
        return self._has_replay and self._crew.is_free(LEARNER)

    def _teach(self) -> None:
        """Spare rounds fill the time that the learner would spend waiting for an actor."""
        if not self._may_teach:
            return
        most = -(-UPDATES_PER_JOB // self._limiter.round_updates)
        rounds = min(self._limiter.rounds_owed, most)
        if not rounds and any(kind(role) == ACTOR for role in self._jobs):
            rounds = self._limiter.take_spare(most)
        if rounds or self._waiting_chunks or self._needs_lesson:
            self._start_lesson(rounds)

    def _may_collect(self, actors: int, step_limit: float) -> bool:
        under_way = self._chunk_steps * sum(kind(role) == ACTOR for role in self._jobs)
        slack_steps = SLACK_CHUNKS * actors * self._chunk_steps
        return (
            self._has_replay
            and self._limiter.may_insert(under_way + self._chunk_steps, slack_steps)
            and len(self._waiting_chunks) <= actors
            and self._status.env_steps + under_way < step_limit
        )

    def _refresh(self) -> None:
        while self._needs_lesson or self._jobs:
            if self._may_teach:
                self._start_lesson(rounds=0)
            self._receive()

    def _start(self, role: str, method: str, *arguments: object) -> None:
        self._jobs[role] = dataclasses.replace(self._status)
        self._ledger.meters.began(role)
        self._pool.submit(role, method, *arguments, steady=kind(role) == ACTOR)

    def _start_collection(self, actor: str) -> None:
        if self._shared_weights is None:
            self._shared_weights = self._pool.share(self._lesson.weights)
        stores = self._crew.stores
        turn = self._status.chunks + sum(kind(role) == ACTOR for role in self._jobs)
        store = stores[turn % len(stores)] if stores else None
        news = self._registry.news(actor)
        self._start(actor, "collect", self._shared_weights, store, news, self._release_to_plan_on())

    def _release_to_plan_on(self) -> Any:
        release = self._promotion.latest
        if release and self._settings.planner.share and self._shared_release is None:
            self._shared_release = self._pool.share(release.weights)
        return self._shared_release

    def _start_lesson(self, rounds: int) -> None:
        chunks, self._waiting_chunks = self._waiting_chunks, []
        self._needs_lesson = False
        self._limiter.updated(rounds * self._limiter.round_updates)
        study = self._plasticity.study()
        opening = study and (self._registry.encoder, study)
        self._start(LEARNER, "train", chunks, rounds, self._crew.stores, opening)

    def _start_admission(self) -> None:
        if self._registry.waiting and self._crew.is_free(MEMORY):
            self._start_chore(self._registry.offer())

    def _start_chore(self, chore: Chore) -> None:
        self._chore = chore
        self._start(MEMORY, "work", self._registry.news_from(len(self._registry.entries)), chore)

    def _start_review(self, film: bool) -> None:
        self._under_review = self._lesson.candidate, self._registry.encoder
        self._start(REVIEWER, "review", *self._under_review, self._promotion.best, film)

    def _start_encoder_review(self) -> None:
        candidate, dossier = self._plasticity.candidate, self._plasticity.dossier
        if candidate and dossier and (release := self._promotion.latest):
            self._under_review = release.weights, candidate
            case = self._promotion.best, dossier.trial, dossier.study.failure
            self._start(REVIEWER, "review_encoder", candidate, release, *case)

    def _receive(self) -> None:
        for role, result in self._crew.poll():
            then = self._jobs.pop(role, None)
            if then:
                self._ledger.meters.ended(role)
            if isinstance(result, Exception):
                self._take_failure(role, result, was_at_work=bool(then))
            elif role == LEARNER:
                self._take_lesson(result)
            elif role == MEMORY:
                self._registry.take(self._chore, result.changes)
                self._plasticity.take(self._chore, result)
            elif then:
                age = self._status.updates - then.updates
                self._ledger.dashboard.add({f"weight_age/{kind(role)}": [age]})
                if role == REVIEWER:
                    self._take_finding(result, then)
                else:
                    self._take_harvest(role, result)
        self._ledger.publish()

    def _take_failure(self, role: str, failure: Exception, was_at_work: bool) -> None:
        if isinstance(failure, ReplayDown):
            self._status.lost_chunks += kind(role) == ACTOR
            self._outages[kind(role)].goes_on(f"For {role}, {failure}")
        if role == REVIEWER and was_at_work:
            self._next_review = 0
        if isinstance(failure, ReplayDown) or kind(role) in (LEARNER, REPLAY):
            self._needs_lesson = True
        if role == LEARNER:
            self._plasticity.train_again()

    def _take_finding(self, finding: Finding, then: Status) -> None:
        """An encoder is on disk, in its release, before any role hears of it."""
        self._promotion.take(finding, *self._under_review, then)
        self._shared_release = None
        if finding.review.trial:
            self._plasticity.close(finding.review.verdict.passed)
            if finding.review.verdict.passed:
                self._registry.promote(self._under_review[1])

    def _take_lesson(self, lesson: Lesson) -> None:
        if lesson.encoder:
            self._plasticity.candidate = copy.deepcopy(lesson.encoder)
        self._lesson, self._shared_weights = lesson, None
        self._outages[LEARNER].is_over()
        self._status.updates = int(lesson.weights["version"])
        self._status.replay_steps = lesson.replay.steps
        self._ledger.dashboard.add(lesson.samples)
        if quota := lesson.replay.quota:
            batch_size = self._settings.learner.batch_size
            self._limiter.credit = quota.owed / batch_size
            self._limiter.ceiling = quota.most / batch_size

    def _take_harvest(self, actor: str, harvest: Harvest) -> None:
        status, steps = self._status, harvest.chunk.step_count
        status.chunks += 1
        status.env_steps += steps
        status.episodes += len(harvest.samples["train/return"])
        status.faults += len(harvest.faults)
        self._outages[ACTOR].is_over()
        self._limiter.inserted(steps, status.env_steps)
        self._waiting_chunks.append(harvest.chunk)
        self._registry.hear(actor, harvest.sightings, harvest.journal_position)
        self._ledger.dashboard.add(harvest.samples)
        for dump in harvest.faults:
            self._ledger.disk.write(partial(self._ledger.run.add_fault, dump))
