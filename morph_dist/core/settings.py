"""The settings tree. It gives the command's flags, its help and the shape of YAML files."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from morph_dist.core.errors import MorphError
from morph_dist.core.records import Span
from morph_dist.core.spec import TaskSpec

Device = Literal["auto", "cpu", "cuda"]
PlannerMode = Literal["off", "short", "long"]

DEADLINES_MS = (0.001, 1e6)
LEAST_SHARE = 0.001
_IN_REVERB_TABLES = (
    "actor.chunk_steps",
    "replay.samples_per_insert",
    "replay.warmup_steps",
    "learner.batch_size",
    "learner.model_every",
)


def within(default: Any, low: float, high: float, fixed: bool = False) -> Any:
    """A setting that must lie in [low, high]. A `fixed` one cannot change once a run has begun."""
    return field(default=default, metadata={"range": (low, high), "fixed": fixed})


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise MorphError(f"{name} is {value}. Give a value from {low:,.12g} to {high:,.12g}.")


@dataclass(frozen=True)
class ActorSettings:
    """How experience is collected."""

    worlds: int = within(64, 1, 16384, fixed=True)
    """Worlds in each actor."""
    chunk_steps: int = within(24, 1, 4096)
    """Decisions of each world in one message to replay. Fewer bring the learner its news sooner."""
    simulator: Literal["mujoco", "warp"] = "mujoco"
    """warp steps an actor's worlds on its GPU, and needs the warp extra."""
    cpus: float = within(0.0, 0, 1024)
    """CPUs reserved for each actor, such as 0.5. 0 reserves none."""
    gpus: float = within(0.0, 0, 64)
    """GPUs reserved for each actor. With warp, 0 shares out those that are free."""


@dataclass(frozen=True)
class ReplaySettings:
    """How experience is kept and paced."""

    megabytes: float = within(1000.0, 1, 1e6, fixed=True)
    """The most memory that stored steps may take, in all shards together."""
    store: Literal["ring", "reverb"] = field(default="ring", metadata={"fixed": True})
    """reverb needs the reverb extra, and listens on every interface without authentication."""
    shards: int = within(0, 0, 256, fixed=True)
    """Replay processes, which actors write to directly. 0 keeps the ring in the learner's process,
    and gives Reverb one server."""
    address: str | None = None
    """HOST:PORT of a Reverb server to use instead of starting one. Commas separate several."""
    samples_per_insert: float = within(10.0, 0.01, 4096)
    """Sequences that the critics train on for each step collected. Actors wait to keep it up."""
    most_samples_per_insert: float = within(256.0, 0, 4096)
    """How far that may rise where the learner would otherwise wait. Not with --serial or Reverb."""
    warmup_steps: int = within(5000, 1, 1e9)
    """Steps collected before the first update."""
    recency: float = within(0.6, 0, 0.99)
    """A step's odds of being sampled fall with this power of its age. Reverb ignores it."""
    priority_exponent: float = within(1.0, 0, 4)
    """How strongly the world model favours steps that it predicted badly. 0 is uniform."""
    cpus: float = within(0.0, 0, 1024)
    """CPUs reserved for each shard, such as 0.5. 0 reserves none."""

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.address.split(",")] if self.address else []

    @property
    def own_shards(self) -> int:
        """How many replay processes the run starts."""
        return 0 if self.address else max(self.shards, self.store == "reverb")

    @property
    def spare_samples(self) -> float:
        """Reverb's own limiter allows none."""
        spare = self.most_samples_per_insert - self.samples_per_insert
        return max(0, spare) if self.store == "ring" else 0

    @property
    def is_embedded(self) -> bool:
        return self.store == "ring" and not self.shards


@dataclass(frozen=True)
class NetworkSettings:
    """Network shapes, and what becomes of missing readings."""

    width: int | None = within(None, 8, 8192, fixed=True)
    """Units in each hidden layer of the critics, the motor policy and the world model. None: 128
    for an observation of up to 64 values, and 256 for a larger one."""
    core_size: int = within(16, 2, 1024, fixed=True)
    """Size of the temporal core's output, and so of a goal's embedding."""
    window: int = within(4, 2, 64, fixed=True)
    """Observations from which the core's state is computed."""
    time_scales: tuple[float, ...] = within((1.0, 3.0), 0.01, 1000, fixed=True)
    """Time constants of the temporal basis, in decisions."""
    goals: int = within(7, 1, 64, fixed=True)
    """Experienced outcomes on the goal shortlist, beside the carried intention."""
    fill: Literal["remember", "zero"] = "remember"
    """What stands in for a reading that has not come. zero is a baseline."""
    patience_s: float | None = within(None, 0, 1e6)
    """The body waits once its eyes have failed for this long, until they see. None: never."""

    def units(self, observation_size: int) -> int:
        return self.width or (128 if observation_size <= 64 else 256)


@dataclass(frozen=True)
class LearnerSettings:
    """How the networks are trained."""

    batch_size: int = within(256, 2, 65536)
    """Sequences in one critic update."""
    learning_rate: float = within(1e-3, 1e-8, 1)
    """Of every network, at first."""
    settling_updates: int = within(3000, 1, 1e9)
    """The rate of critics and motor policy halves in this many updates, and ends at a fifth.
    That is at a width of 256. Narrower networks keep more of it."""
    return_steps: int = within(3, 1, 5, fixed=True)
    """Real steps in the critic's target. They are uncorrected, so the return must stay short."""
    pessimism: float | None = within(None, 0, 1)
    """0 takes the mean of the twin critics and 1 their minimum. None: 0 where the task bounds its
    utility, and 0.5 elsewhere."""
    target_rate: float = within(0.1, 1e-6, 1)
    """How far the target networks move at each policy update."""
    candidate_rate: float = within(0.005, 1e-6, 1)
    """How far the motor policy that is reviewed moves to the trained one at each policy update.
    Averaging takes out the jitter of single updates. 1 turns it off."""
    policy_every: int = within(2, 1, 1000)
    """Critic updates for each policy update."""
    entropy_target: float = within(-1.2, -10, 0.69)
    """Entropy that commands are steered to, in nats per actuator. Where a filter smooths them,
    requests are noisier by as much."""
    cooling_updates: int | None = within(None, 0, 1e9)
    """The entropy bonus is kept up early in a run, at a weight that halves every so many updates.
    None: 0 where the task bounds its utility, and 3,000 elsewhere."""
    target_every: int = within(8, 1, 1000)
    """Critic updates whose targets are computed together, from the same weights."""
    goal_rows: int = within(16, 1, 65536)
    """Rows on which the whole goal shortlist is summed, in one goal policy update."""
    model_every: int = within(32, 1, 10000)
    """Critic updates for each update of the world model and of the goal policy."""
    model_batch_size: int = within(48, 1, 65536)
    """Sequences in one world model update."""
    model_horizon: int = within(4, 1, 64, fixed=True)
    """Steps that the world model is rolled open-loop in training."""
    device: Device = "auto"
    """Where the learner computes. auto: on a GPU if there is one."""
    precision: Literal["auto", "float32", "bf16"] = "auto"
    """Of the critics' and policies' hidden layers. auto: bf16 where the device has it."""
    threads: int = within(1, 1, 1024)
    """CPU threads of each of the learner's two lines of work."""
    cpus: float = within(0.0, 0, 1024)
    """CPUs reserved for the learner, such as 0.5. 0 reserves none."""
    gpus: float = within(0.0, 0, 64)
    """GPUs reserved for the learner, such as 0.5. 0: half of one, if it is to use one."""


@dataclass(frozen=True)
class ReviewerSettings:
    """How candidates are judged."""

    episodes: int | None = within(None, 1, 10000, fixed=True)
    """Episodes in a review. None: as many as make 12,000 decisions, from 10 to 100."""
    share: float = within(0.2, 1e-6, 100)
    """Decisions spent on reviews for each decision spent on training."""
    success_margin: float = within(0.02, 0, 1)
    """How far below the best release's success rate a release may be."""
    return_margin: float = within(0.03, 0, 1)
    """How far below the best release's mean return a release may be, as a share of it."""
    device: Device = "auto"
    """Where the reviewer's networks run. auto: on a GPU if there is one."""
    cpus: float = within(0.0, 0, 1024)
    """CPUs reserved for the reviewer, such as 0.5. 0 reserves none."""
    gpus: float = within(0.0, 0, 64)
    """GPUs reserved for the reviewer. 0: an eighth of one, if it is to use one."""

    def episode_count(self, max_decisions: int) -> int:
        return self.episodes or min(100, max(10, 12_000 // max_decisions))


@dataclass(frozen=True)
class PlannerSettings:
    """How a release looks ahead."""

    mode: PlannerMode = "off"
    """short imagines 3 decisions and long 60. eval and replay take it unless told otherwise."""
    share: float = within(0.0, 0, 1)
    """Of each actor's worlds, in which the latest release's planner acts during training."""
    candidates: int = within(32, 1, 4096)
    """Sampled continuations, beside the deterministic one and its refinement."""
    spread: float = within(0.2, 0, 10)
    """Their noise, in the motor policy's own deviations."""
    cautious: bool = True
    """Take nothing off the deterministic one's score, so another must win even at its worst."""
    refine: bool = True
    """Centre them on a correction found by sensitivity control."""
    intention: float = within(0.0, 0, 100)
    """How much the targets that an intention sets count in that correction."""
    deadline_ms: float | None = within(None, *DEADLINES_MS)
    """In training, the time from sensing at which the policy acts instead. None: no limit."""


@dataclass(frozen=True)
class MemorySettings:
    """How things are recognised and remembered, in tasks with eyes."""

    tracks: int = within(8, 0, 4096)
    """Things that an actor attends to at once, over all its worlds. 0 turns recognition off."""
    vigilance: float = within(0.7, 0, 1)
    """The share of a thing's seen surface that a known identity must explain to be proposed."""
    identities: int = within(5000, 1, 1e7)
    """The most that memory holds. Beyond it, new things stay unknown."""
    backlog: int = within(256, 2, 1e6)
    """Encounters that may wait for the memory role before allocation pauses."""
    cpus: float = within(0.0, 0, 1024)
    """CPUs reserved for the memory role, such as 0.5. 0 reserves none."""
    gpus: float = within(0.0, 0, 64)
    """GPUs reserved for the memory role. 0: an eighth of one, if FAISS can use one."""

    def is_used_by(self, spec: TaskSpec) -> bool:
        return spec.has_eyes and self.tracks > 0


@dataclass(frozen=True)
class EncoderSettings:
    """When and how the encoder is improved, in tasks with eyes."""

    patience: int = within(256, 8, 1e7)
    """New identities between two looks at whether recognition is failing."""
    tolerance: float = within(0.03, 0, 1)
    """The share of retrievals that may fail before a candidate is trained. 1 freezes retrieval."""
    ticket_tolerance: float = within(0.25, 0, 1)
    """The same for the share of tickets that earn nothing. 1 freezes the decoder."""
    updates: int = within(600, 1, 1e7)
    """The budget of one candidate."""
    updates_per_lesson: int = within(40, 1, 1e7)
    """How many of them the learner makes before it goes back to control."""
    migration: float = within(50.0, 0, 1e6)
    """The weight of the migration loss. With 0 no map is fitted, and few candidates pass."""
    replay: float = within(0.5, 0, 1)
    """The share of a batch that is drawn from older identities."""
    backfill: float = within(0.1, 0, 1)
    """The share of older identities that is re-encoded after a promotion, worst first."""


@dataclass(frozen=True)
class RecoverySettings:
    """When a role counts as lost, and how long a run keeps trying."""

    restarts: int = within(5, 0, 1000)
    """Restarts of one role, with no work of it kept in between, before the run gives up."""
    silence_s: float = within(10.0, 1, 86400)
    """How long a process may go without answering."""
    job_minutes: float = within(20.0, 0.01, 1e6)
    """How long a role may take over one job, such as a start, a review or a checkpoint."""
    step_s: float = within(30.0, 0.01, 86400)
    """How long a task may take over one step or reset."""
    placement_s: float = within(60.0, 1, 86400)
    """How long a role may wait for a node with the resources that it asks for."""
    outage_minutes: float = within(10.0, 0.01, 1e6)
    """How long training waits for room on a full disk, or for replay that it cannot reach."""


@dataclass(frozen=True)
class Settings:
    """Everything that shapes a run."""

    seed: int = within(0, 0, 2**32 - 1, fixed=True)
    """Seed of the networks, the worlds and the exploration."""
    actors: int = within(1, 1, 1024)
    """Actor processes."""
    checkpoint_minutes: float = within(2.0, 0.001, 1e6)
    """Time between checkpoints, and so the most training that a fault can undo."""
    flaws: tuple[str, ...] = field(default=(), metadata={"fixed": True})
    """What is wrong with senses and actuators, such as eyes.delay_ms=100 eyes.loss=0.2. A sense has
    rate_hz, offset_ms, jitter_ms, delay_ms, loss, burst_ms, corruption, fails_at_ms and
    fails_for_ms, actuators have lag_ms and strength, and shoves have force_n and rate_hz."""
    actor: ActorSettings = field(default_factory=ActorSettings)
    replay: ReplaySettings = field(default_factory=ReplaySettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    learner: LearnerSettings = field(default_factory=LearnerSettings)
    reviewer: ReviewerSettings = field(default_factory=ReviewerSettings)
    planner: PlannerSettings = field(default_factory=PlannerSettings)
    memory: MemorySettings = field(default_factory=MemorySettings)
    encoder: EncoderSettings = field(default_factory=EncoderSettings)
    recovery: RecoverySettings = field(default_factory=RecoverySettings)

    @property
    def span(self) -> Span:
        future = max(self.learner.return_steps, self.learner.model_horizon)
        return Span(self.network.window - 1, future)


def leaves(section: Any, prefix: str = "") -> Iterator[tuple[str, Any, Mapping[str, Any]]]:
    """The dotted name, value and metadata of every setting."""
    for setting in dataclasses.fields(section):
        value = getattr(section, setting.name)
        if dataclasses.is_dataclass(value):
            yield from leaves(value, f"{prefix}{setting.name}.")
        else:
            yield prefix + setting.name, value, setting.metadata


def check(settings: Settings) -> None:
    """Refuse a value outside its range."""
    for name, value, metadata in leaves(settings):
        if value == () and "range" in metadata:
            raise MorphError(f"{name} is empty. Give at least one value.")
        if value is not None and "range" in metadata:
            for number in value if isinstance(value, tuple) else (value,):
                check_range(name, number, *metadata["range"])
        if name.endswith(".gpus") and value > 1 and value % 1:
            raise MorphError(f"{name} is {value}. Give a fraction of one GPU, or a whole number.")
        if name.endswith((".cpus", ".gpus")) and 0 < value < LEAST_SHARE:
            raise MorphError(f"{name} is {value}. Give 0, or at least {LEAST_SHARE}.")
    if settings.planner.share and settings.planner.mode == "off":
        raise MorphError("planner.share is set, but planner.mode is off. Set it to short or long.")
    replay = settings.replay
    if replay.address and replay.store != "reverb":
        raise MorphError("replay.address names a Reverb server. Set replay.store to reverb too.")
    if replay.address and replay.shards:
        raise MorphError("Give replay.address or replay.shards, not both. Each address is a shard.")
    for address in replay.addresses:
        split_address("replay.address", address)


def split_address(name: str, address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 2**16):
        raise MorphError(f"{name} is {address!r}. Give HOST:PORT.")
    return host.strip("[]"), int(port)


def check_resumable(stored: Settings, wanted: Settings) -> None:
    """Refuse a change to a setting that the run's checkpoints or reviews depend on."""
    if bool(stored.replay.address) != bool(wanted.replay.address):
        raise MorphError(
            "A run cannot change between its own replay and a server at replay.address. "
            "Start another run with --run."
        )
    in_tables = _IN_REVERB_TABLES if stored.replay.store == "reverb" else ()
    for (name, old, metadata), (_, new, _) in zip(leaves(stored), leaves(wanted), strict=True):
        if (metadata.get("fixed") or name in in_tables) and new != old:
            raise MorphError(
                f"{name} is {old} in this run and cannot become {new}. "
                "Leave it as it is, or start another run with --run."
            )
