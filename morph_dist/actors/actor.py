"""The actor: many worlds, one scored chunk at a time."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from morph_dist.actors.escrow import Escrow
from morph_dist.actors.planning import PlanningWorlds
from morph_dist.control.agent import Agent, Decision
from morph_dist.control.dispatcher import Guard
from morph_dist.control.networks import Networks
from morph_dist.control.threads import threads
from morph_dist.core.journal import News
from morph_dist.core.protocols import Outcome, State, Store, Worlds
from morph_dist.core.records import (
    Chunk,
    Controller,
    Digest,
    Span,
    Weights,
    step_dtype,
)
from morph_dist.core.seeds import Purpose, Stream, episode_seed, generator
from morph_dist.core.settings import ActorSettings, PlannerSettings
from morph_dist.core.spec import SPLITS
from morph_dist.perception.solids.inquiry import Sighting
from morph_dist.perception.solids.recogniser import Recogniser
from morph_dist.perception.solids.seeker import Seeker

LONG_EPISODE = 200
"""Decisions. Where episodes may be longer, each world's first is cut at a length of its own."""


@dataclass(frozen=True)
class Harvest:
    """A chunk, and what people want to know about how it went."""

    chunk: Chunk | Digest
    """Only its digest, if the chunk has gone straight to replay."""
    samples: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """Values for the dashboard, by tag."""
    faults: list[dict[str, np.ndarray]] = field(default_factory=list)
    """For each world that broke, its last sound moment and the command that followed."""
    sightings: list[Sighting] = field(default_factory=list)
    journal_position: int = 0


class Actor:
    def __init__(
        self,
        index: int,
        worlds: Worlds,
        networks: Networks,
        attention: Recogniser | Seeker | None,
        settings: ActorSettings,
        span: Span,
        seed: int,
        planning: PlannerSettings,
    ) -> None:
        """`index` picks the episodes and names the chunks. No two actors of a run share one."""
        self._index = index
        self.worlds = worlds
        self._spec = networks.spec
        self._chunk_steps = settings.chunk_steps
        self._seed = seed
        self._random = generator(seed, Stream.ACTOR, index)
        recall = attention if isinstance(attention, Seeker) else None
        self._agent = Agent(networks, worlds.count, recall)
        self._escrow = Escrow(networks)
        self._planning = PlanningWorlds(self._agent, worlds.count, planning)
        self._attention = attention
        self._recogniser = attention if isinstance(attention, Recogniser) else None
        self._chunks = 0
        self._tick = 0
        self._tail = np.zeros((span.overlap, worlds.count), step_dtype(self._spec))
        self._episode = np.full(worlds.count, -1)
        self._episode_seed = np.zeros(worlds.count, np.int64)
        self._step = np.zeros(worlds.count, np.int64)
        self._return = np.zeros(worlds.count)
        self._ended = np.zeros(worlds.count, bool)
        # Long episodes that all began together would give replay one stage of them at a time.
        limit = self._spec.max_decisions
        places = np.arange(1, worlds.count + 1) / worlds.count
        self._first_limit = limit * places if limit > LONG_EPISODE else limit
        self._sense(np.ones(worlds.count, bool))

    @threads(1)
    def collect(
        self,
        weights: Weights,
        store: Store | None = None,
        news: News | None = None,
        release: Weights | None = None,
    ) -> Harvest:
        """A write to `store` that fails is never tried again, so no chunk is stored twice.

        The planner acts on the weights of the `release`, which alone are calibrated.
        """
        self._agent.networks.adopt(weights)
        if release:
            self._planning.adopt(release)
        if self._attention and news:
            self._attention.hear(news)
        overlap = len(self._tail)
        shape = (overlap + self._chunk_steps, self.worlds.count)
        rows: np.ndarray = np.zeros(shape, self._tail.dtype)
        rows["score"] = np.nan
        rows[:overlap] = self._tail
        chunk = Chunk(self._index, self._chunks, overlap, rows)
        harvest = Harvest(chunk)
        for row in rows[overlap:]:
            self._control_step(row, harvest)
        self._stamp(rows[overlap:])
        self._tail[:] = rows[-overlap:]
        self._chunks += 1
        harvest.samples.update(self._tally_control(chunk.steps))
        if attention := self._attention:
            sightings, samples = attention.hand_over()
            harvest.samples.update(samples)
            position = attention.memory.position
            harvest = replace(harvest, sightings=sightings, journal_position=position)
        if store is None:
            return harvest
        store.insert(chunk)
        return replace(harvest, chunk=chunk.digest(self._agent.networks.settings.window))

    def state(self) -> State:
        return {
            "index": self._index,
            "tick": self._tick,
            "chunks": self._chunks,
            "random": self._random.bit_generator.state,
            "worlds": self.worlds.state(),
            "agent": self._agent.state(),
            "planning": self._planning.state(),
            "attention": self._attention.state() if self._attention else None,
            "arrays": {name: array.copy() for name, array in self._arrays().items()},
        }

    def restore(self, state: State) -> None:
        """Where the worlds could not be saved, their open episodes give way to new ones."""
        self._chunks, self._tick = state["chunks"], state["tick"]
        self._random.bit_generator.state = state["random"]
        for name, array in self._arrays().items():
            array[:] = state["arrays"][name]
        if state["worlds"] is None:
            self._tail["acted"][-1] = False
            self._ended[:] = False
            self._sense(np.ones(self.worlds.count, bool))
        else:
            self.worlds.restore(state["worlds"])
            self._agent.restore(state["agent"])
            self._planning.restore(state["planning"])
            if self._attention and state["attention"]:
                self._attention.restore(state["attention"])

    def close(self) -> None:
        self.worlds.close()

    def _control_step(self, row: np.ndarray, harvest: Harvest) -> None:
        """Choose, commit, act, sense and score, and write it all into `row` `[world]`.

        A world whose episode has ended spends this step recording its final observation.
        """
        looks = self._recogniser.experiment() if self._recogniser else {}
        decision = self._agent.decide(self._random, looks, ~self._ended)
        self._write_decision(row, decision)
        self._escrow.commit(self._tick, decision)
        row["frozen_tick"] = self._tick
        if self._recogniser:
            self._recogniser.commit(decision.command)
        outcome = self.worlds.step(~self._ended, decision.command)
        broken = outcome.broken & ~self._ended
        acted = ~self._ended & ~broken
        harvest.faults.extend(self._fault(row, int(world)) for world in np.flatnonzero(broken))
        self._sense(fresh=~acted)

        utility = np.where(acted, outcome.utility.sum(1), 0)
        terminal = acted & outcome.terminal
        score, expected = self._escrow.score(self._tick, self._agent.observation, utility, terminal)
        row["scored_tick"] = self._tick
        row["acted"] = acted
        row["utility"] = utility
        row["duration_s"] = np.where(acted, outcome.duration_s, 0)
        row["terminal"] = terminal
        is_early = (self._episode == 0) & (self._step + 1 >= self._first_limit)
        row["cut_off"] = acted & (outcome.cut_off | is_early) & ~terminal
        row["score"] = np.where(acted, score, 0)
        self._step += acted
        self._return += utility
        self._ended[:] = terminal | row["cut_off"]
        if acted.any():
            self._tally(harvest.samples, acted, outcome, score, expected)

    def _sense(self, fresh: np.ndarray) -> None:
        """Start new episodes in the `fresh` worlds, and give the agent the next moment."""
        ids = np.flatnonzero(fresh)
        if len(ids):
            self._episode[ids] += 1
            self._step[ids] = 0
            self._return[ids] = 0
            self._episode_seed[ids] = [
                episode_seed(Purpose.TRAIN, self._seed, self._index, world, self._episode[world])
                for world in ids.tolist()
            ]
            self.worlds.reset(ids, self._episode_seed[ids])
        reading, perceiver = self._agent.observe(self.worlds.sense(), fresh), self._agent.perceiver
        if self._recogniser and reading.sight:
            self._recogniser.see(reading.sight, perceiver.tracks, perceiver.owners, fresh)
        self._tick += 1

    def _write_decision(self, row: np.ndarray, decision: Decision) -> None:
        row["observation"] = self._agent.observation
        row["filter_state"] = decision.filter_state
        row["carried_goal"] = decision.carried_goal
        row["goal"] = decision.goal
        row["request"] = decision.request
        row["command"] = decision.command
        row["log_probability"] = decision.log_probability
        row["controller"] = decision.controller
        receiver = self._agent.receiver
        row["sense_status"] = receiver.status
        row["captured_s"] = receiver.captured_s
        row["received_s"] = receiver.received_s
        row["step"] = self._step
        row["episode"] = self._episode
        row["seed"] = self._episode_seed

    def _stamp(self, rows: np.ndarray) -> None:
        """Write the provenance that a whole chunk shares."""
        rows["body_version"] = int(self._spec.body, 16)
        rows["policy_version"] = int(self._agent.networks.version)
        if self._attention:
            rows["encoder_version"] = self._attention.substrate.lineage.version
        rows["split"] = SPLITS.index("train")

    def _fault(self, row: np.ndarray, world: int) -> dict[str, np.ndarray]:
        names = ("seed", "episode", "step", "observation", "request", "command")
        dump = {name: np.array(row[name][world]) for name in names}
        return dump | {"actor": np.array(self._index)} | self.worlds.wreckage(world)

    def _tally(
        self,
        samples: dict[str, list[float]],
        acted: np.ndarray,
        outcome: Outcome,
        score: np.ndarray,
        expected_utility: np.ndarray,
    ) -> None:
        by_channel = outcome.utility[acted].mean(0)
        for channel, utility in zip(self._spec.utility, by_channel, strict=True):
            samples[f"utility/{channel.name}"].append(utility)
        samples["tickets/surprise"].append(score[acted].mean())
        samples["tickets/predicted_utility"].append(expected_utility[acted].mean())
        samples["tickets/real_utility"].append(by_channel.sum())
        whole = acted & (outcome.terminal | outcome.cut_off)
        samples["train/return"].extend(self._return[whole].tolist())
        samples["train/decisions"].extend(self._step[whole].tolist())
        if self._spec.has_success:
            samples["train/success"].extend(outcome.success[whole].tolist())

    def _tally_control(self, steps: np.ndarray) -> dict[str, list[float]]:
        """Guard interventions in a chunk, and the share of its steps that the planner took."""
        counts = self._agent.authority.counts
        samples = {f"guards/{guard}": [float(counts.pop(guard, 0))] for guard in Guard}
        if self._agent.pilot and len(steps):
            samples["planner/share"] = [float((steps["controller"] == Controller.PLANNER).mean())]
        return samples

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            "tail": self._tail,
            "episode": self._episode,
            "episode_seed": self._episode_seed,
            "step": self._step,
            "return": self._return,
            "ended": self._ended,
        }
