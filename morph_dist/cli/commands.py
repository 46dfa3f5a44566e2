"""The commands' arguments. Their docstrings are the help."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagConversionOff, Positional, arg

from morph_dist.core.settings import PlannerMode, Settings
from morph_dist.core.spec import Split
from morph_dist.verbs.bench import Experiment
from morph_dist.verbs.demo import VIDEO
from morph_dist.verbs.evaluate import Switch


@dataclass(frozen=True, kw_only=True)
class Command:
    json: bool = False
    """Print one JSON object, and nothing else, on standard output."""


@dataclass(frozen=True)
class Train(Command):
    """Train a task, or resume its run."""

    task: Positional[str]
    """lift, fetch, tabletop, a Gymnasium id, FILE.py:factory or package.module:factory."""
    run: Path | None = None
    """The run's folder. None: runs/TASK."""
    minutes: float | None = None
    """How long to train this time. None: 30, or without limit if --steps is given."""
    steps: int | None = None
    """Stop once the run has this many steps in all, rounded up to a chunk."""
    init: str | None = None
    """DIR or DIR:RELEASE. A new run starts from that release's weights, encoder and identities."""
    config: tuple[Path, ...] = ()
    """YAML files of settings, or shipped presets such as large or learner/small. Later ones
    override earlier ones, and flags override them all."""
    address: str | None = None
    """A Ray cluster's HOST:PORT, or auto. Run it on one of the cluster's nodes."""
    serial: bool = False
    """Run every role in this process, reproducibly, without Ray."""


@dataclass(frozen=True)
class TrainHelp(Train):
    """Train a task, or resume its run."""

    # Only the help pays for laying out the tree. `flags.py` reads the settings that are given.
    settings: Annotated[FlagConversionOff[Settings], arg(name="")] = field(default_factory=Settings)


@dataclass(frozen=True)
class Demo(Command):
    """Film the trained humanoid that comes with MORPH, and at a terminal open the video."""

    video: Path = VIDEO
    """The .mp4 or .gif file to write."""
    episode: int = 0
    """Which episode to play, counting from 0."""


@dataclass(frozen=True)
class Status(Command):
    """Show a live or finished run."""

    run: Positional[Path]
    """The run's folder."""


@dataclass(frozen=True)
class Scale(Command):
    """Change a live run's number of actors."""

    run: Positional[Path]
    """The run's folder."""
    actors: Positional[int]
    """How many there should be."""


@dataclass(frozen=True)
class Pin(Command):
    """Keep a release from being pruned."""

    run: Positional[Path]
    """The run's folder."""
    release: Positional[int]
    """The release's number."""
    remove: bool = False
    """Take the pin off."""


@dataclass(frozen=True)
class Rollback(Command):
    """Return to an earlier release. Identities learned since are kept."""

    run: Positional[Path]
    """The run's folder. It must not be training."""
    release: Positional[int]
    """The release's number."""


@dataclass(frozen=True)
class Audit(Command):
    """Check a run's checksums, ticket order, splits and versions, or a recording's timing."""

    run: Positional[Path]
    """The run's folder, a file from eval --record, or a folder of those."""
    correct: bool = False
    """Write each recording's next version beside it, with all senses on the agent's clock."""


@dataclass(frozen=True)
class Swap(Command):
    """Say which parts of a run would serve with another body, other senses or other flaws."""

    run: Positional[Path]
    """The run's folder."""
    task: Positional[str | None] = None
    """None: the run's own."""
    flaws: tuple[str, ...] = ()
    """As train takes them."""


@dataclass(frozen=True)
class Play(Command):
    run: Positional[Path]
    """The run's folder."""
    seed: int = 0
    """Picks the episodes. No seed gives an episode of training or of a review."""
    release: int | None = None
    """None: the latest."""
    split: Split = "train"
    """held-out has positions, sizes and colours that training never shows."""
    planner: PlannerMode | None = None
    """short looks 3 decisions ahead and long 60. None: the run's planner.mode."""
    task: str | None = None
    """FILE.py:factory, if the code of the run's task has moved."""
    flaws: tuple[str, ...] | None = None
    """Such as eyes.delay_ms=100 eyes.loss=0.2, or none. Left out: the run's own."""


@dataclass(frozen=True)
class Eval(Play):
    """Measure a release, with learning off."""

    episodes: int = 200
    """How many to play."""
    memory: Switch = "on"
    """off: in fetch, the agent is not shown the thing and must guess."""
    record: Path | None = None
    """A new or empty folder, which gets a file for each episode. replay takes them."""


@dataclass(frozen=True, kw_only=True)
class Replay(Play):
    """Film an episode: the scene, both eyes, the tracks and the imagined futures."""

    video: Path | None = None
    """The .mp4 or .gif file to write. Only with --recording may it be left out."""
    recording: Path | None = None
    """A file from eval --record. Its commands are sent again, and all that follows is checked."""
    episode: int = 0
    """Which of eval's episodes to play, counting from 0."""
    checkpoint: bool = False
    """Play the latest checkpoint, which has not been reviewed, instead of a release."""
    size: int = 480
    """Height in pixels, rounded down to a multiple of 32."""


@dataclass(frozen=True)
class Compare(Command):
    """Play two releases on the same episodes, for one table and one video."""

    first: Positional[str]
    """DIR for a run's latest release, or DIR:RELEASE."""
    second: Positional[str]
    """The same. Gains are this one's over the first."""
    video: Path | None = None
    """The .mp4 or .gif file in which to show them side by side."""
    episodes: int = 50
    """How many each plays."""
    seed: int = 0
    """Picks the episodes, as in eval."""
    episode: int = 0
    """Which of them to film, counting from 0."""
    split: Split = "train"
    """held-out has positions, sizes and colours that training never shows."""
    size: int = 480
    """Width of each side in pixels, rounded down to a multiple of 32."""
    planner: PlannerMode | None = None
    """None: each run's planner.mode."""
    task: str | None = None
    """FILE.py:factory, if the code of the run's task has moved."""


@dataclass(frozen=True)
class Export(Command):
    """Write a release's policy as ONNX, and describe its inputs and outputs."""

    run: Positional[Path]
    """The run's folder."""
    file: Positional[Path]
    """The .onnx file to write."""
    release: int | None = None
    """None: the latest."""


@dataclass(frozen=True)
class Bench(Command):
    """Run an experiment on the system itself."""

    name: Positional[Experiment]
    """faults: what each kind of fault costs. capacity: what a shard and the broadcast carry.
    rotation: predicting turned shapes. identity: recognising objects that return.
    retrieval: searching a large memory. migration: old objects through ten promotions.
    gate: the review of planted encoders. control: a lift run's planners, under disturbances.
    speed: each stage of training beside its limit. senses: lift with late and lossy eyes.
    interventions: what one changed action does, and probing. language: names and requests in fetch.
    glimpses: a small sensor over a hidden shape. composites: hinged objects, and coincidences."""
    out: Path | None = None
    """The folder for its records and its plot. None: runs/bench-NAME."""
    seed: int = 0
    """Picks the faults, shapes or objects. Of several seeds, it is the first."""
    count: int | None = None
    """None: 100 faults, 32 producers, 1,000,000 anchors, 100 episodes of a control condition,
    5 seeds of rotation, 5 chunks for speed, 200 episodes for senses and language, 50 for
    interventions and composites, or else 3 seeds."""
    config: tuple[Path, ...] = ()
    """YAML files of settings. Without any, faults uses small networks and few worlds."""
    kinds: tuple[str, ...] = ()
    """Only these faults, such as kill-learner or cut-link."""
    layouts: tuple[str, ...] = ()
    """Only these of local, shards and reverb."""
    shapes: Path | None = None
    """A folder of your own silhouettes (PNG, JPEG, GIF, BMP), which rotation also scores."""
    objects: int | None = None
    """How many objects identity meets, or a product line has. None: 200 and 240."""
    promotions: int | None = None
    """How many migration makes. None: 10."""
    run: Path | None = None
    """The lift run that control, senses or interventions measures, or language's fetch run. For
    senses and interventions, None: the one that comes with MORPH."""
    parts: tuple[str, ...] = ()
    """Only these of control's latency, comparison, calibration, sensitivity and ablations."""
    task: str | None = None
    """The task that speed times. None: lift."""


@dataclass(frozen=True)
class Identify(Command):
    """Find which of your own photographs show the same object."""

    folder: Positional[Path]
    """Each sub-folder is one encounter with one object: PNG or JPEG frames, in name order."""
    memory: Path | None = None
    """A folder that keeps the identities between calls."""
    report: Path | None = None
    """The .html, .png or .jpg file in which to draw a gallery."""


@dataclass(frozen=True)
class Doctor(Command):
    """Report devices, libraries and extras."""
