"""The run directory."""

import contextlib
import dataclasses
import json
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import filelock
import numpy as np

from morph_dist.core import files
from morph_dist.core.binding import Binding, swap
from morph_dist.core.checkpoints import Checkpoints
from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Flaws
from morph_dist.core.journal import Change, Journal
from morph_dist.core.presets import override
from morph_dist.core.records import Weights
from morph_dist.core.releases import Release, Releases
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec

FORMAT = 1
MOST_FAULT_DUMPS = 100
_MANIFEST = "run.json"
INHERITANCE = "inheritance.npz"
_JOURNAL = "memory"
_LOCK = ".lock"
_SCALE = ".scale.json"


@dataclass(frozen=True)
class Origin:
    """The release of another run that this one started from."""

    run: str
    release: int
    task: str
    env_steps: int
    weights_sha256: str
    encoder_versions: int
    """How many its lineage had. The identities that came with it may mention any of them."""
    generation: int
    """1 if that run started from nothing."""


@dataclass(frozen=True)
class Manifest:
    task: str
    settings: Settings
    spec: dict[str, Any]
    origin: Origin | None = None
    task_folder: str | None = None
    """Where the task's code was found, unless it is installed."""

    @property
    def task_spec(self) -> TaskSpec:
        with files.reading(Path(_MANIFEST)):
            return rebuilt(TaskSpec, self.spec)

    @property
    def binding(self) -> Binding:
        """What all of the run's releases are bound to."""
        return Binding(self.task_spec, Flaws.of(self.settings.flaws))

    def check_spec(self, spec: TaskSpec) -> None:
        """Refuse a task that is no longer the one that the run was trained on."""
        changed = [name for name, value in plain(spec).items() if self.spec.get(name) != value]
        if changed:
            raise MorphError(
                f"{self.task} differs from the task this run was trained on, in its "
                f"{', '.join(changed)}. Use the task as it was, or start another run with --run. "
                + swap(self.binding, dataclasses.replace(self.binding, spec=spec)).summary()
            )


@dataclass
class Status:
    """The counters of a run."""

    state: str = "starting"
    env_steps: int = 0
    updates: int = 0
    episodes: int = 0
    actors: int = 0
    replay_steps: int = 0
    faults: int = 0
    trained_s: float = 0.0
    encoder_version: int = 0
    identities: int = 0
    composites: int = 0
    journal_position: int = 0
    """Entries in the journal of identities."""
    chunks: int = 0
    lost_chunks: int = 0
    """Chunks that were made while their shard could not be reached."""
    restarts: int = 0
    checkpoint: int | None = None
    restored_checkpoint: int | None = None
    roles: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The host and process id of each role that is at work, or was when the run ended."""
    incidents: list[str] = field(default_factory=list)


def plain(record: Any) -> dict[str, Any]:
    """A dataclass as it will read back from JSON, which has null for what is not finite."""
    return json.loads(json.dumps(dataclasses.asdict(record)), parse_constant=lambda name: None)


def rebuilt(kind: Any, stored: Any) -> Any:
    """What `plain` was given, with its tuples and inner dataclasses."""
    if isinstance(stored, list):
        return tuple(rebuilt(typing.get_args(kind)[0], item) for item in stored)
    if not isinstance(stored, dict):
        return stored
    record: Any = next(filter(dataclasses.is_dataclass, (kind, *typing.get_args(kind))))
    hints = typing.get_type_hints(record)
    return record(**{name: rebuilt(hints[name], value) for name, value in stored.items()})


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.releases = Releases(self.folder / "releases")
        self.checkpoints = Checkpoints(self.folder / "checkpoints")
        self.dialogue = self.folder / "dialogue"
        self.tensorboard = self.folder / "tensorboard"

    def journal(self) -> Journal:
        return Journal(self.folder / _JOURNAL)

    def identities(self, release: Release) -> list[Change]:
        """The journal as it was at the release."""
        return self.journal().read()[: release.record["journal_position"]]

    def inherit(self, release: Release, identities: list[Change]) -> None:
        """Copy all that a start needs, so that the other run may go. It can be done twice."""
        if identities and not self.journal().read():
            self.journal().append(identities)
        with files.whole(self.folder / INHERITANCE) as draft:
            files.write_state(draft, {"weights": release.weights, "encoder": release.encoder})

    @property
    def has_inherited(self) -> bool:
        return (self.folder / INHERITANCE).exists() or bool(self.releases.kept())

    def inheritance(self, part: Literal["weights", "encoder"]) -> Weights:
        with files.reading(self.folder / INHERITANCE):
            return files.read_state(self.folder / INHERITANCE)[part]

    @property
    def is_vacant(self) -> bool:
        """A new run may start here: nothing but hidden files would be beside it."""
        if not self.folder.is_dir():
            return not self.folder.exists()
        return all(path.name.startswith(".") for path in self.folder.iterdir())

    def manifest(self) -> Manifest:
        path = self.folder / _MANIFEST
        stored = files.read_json(path) if path.is_file() else None
        if not (isinstance(stored, dict) and "morph_format" in stored):
            raise MorphError(
                f"{self.folder} is not a MORPH run. Name a folder that `morph train` made, "
                "or to start a run, a new or empty one."
            )
        files.check_format(self.folder, stored["morph_format"], FORMAT)
        with files.reading(path):
            try:
                settings = override(Settings(), stored["settings"])
            except MorphError as error:
                raise MorphError(
                    f"{path} has settings that this MORPH cannot take. Install the version that "
                    f"made it. {str(error).partition(' Did you mean')[0]}"
                ) from error
            origin = stored.get("origin") and Origin(**stored["origin"])
            return Manifest(
                stored["task"], settings, stored["spec"], origin, stored.get("task_folder")
            )

    def write_manifest(self, manifest: Manifest) -> None:
        files.write_record(self.folder / _MANIFEST, {"morph_format": FORMAT} | plain(manifest))

    def vacate_if_unused(self) -> None:
        """After a first start that was refused, so that its settings do not bind the next."""
        names = {path.name for path in self.folder.glob("[!.]*")}
        inherited = {INHERITANCE, _JOURNAL} if INHERITANCE in names else set()
        if names - inherited == {_MANIFEST}:
            for name in [*inherited, _MANIFEST]:
                files.discard(self.folder / name)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the run's one writer. The system frees the lock however the process ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            # The wait outlasts the instant for which `status` holds the lock.
            lock = filelock.FileLock(self.folder / _LOCK).acquire(timeout=1)
        except filelock.Timeout:
            raise MorphError(
                f"{self.folder} is being trained by another process. Stop that one first, "
                "or start another run with --run."
            ) from None
        with lock:
            self.withdraw_scale()
            # What a killed driver left would otherwise pass for this one's.
            if (left := self._stored_status()).state == "running":
                self.write_status(dataclasses.replace(left, state="failed"))
            yield

    def status(self) -> Status:
        status = self._stored_status()
        if self._is_claimed():
            status.state = "running" if status.state == "running" else "starting"
        elif status.state in ("starting", "running"):
            status.state = "failed"
        return status

    def write_status(self, status: Status) -> None:
        files.write_json(self.folder / "status.json", plain(status))

    def ask_scale(self, actors: int) -> None:
        files.write_json(self.folder / _SCALE, {"actors": actors})

    def asked_scale(self) -> int | None:
        try:
            return json.loads((self.folder / _SCALE).read_bytes())["actors"]
        except FileNotFoundError:
            return None

    def withdraw_scale(self) -> None:
        (self.folder / _SCALE).unlink(missing_ok=True)

    def review_count(self) -> int:
        return max(files.numbered(self.folder / "reviews"), default=-1) + 1

    def review(self, number: int) -> dict[str, Any]:
        return files.read_record(self._review_path(number))

    def reviews(self) -> list[dict[str, Any]]:
        return list(self.newest_reviews())[::-1]

    def newest_reviews(self) -> Iterator[dict[str, Any]]:
        """They are a log, so a damaged one is passed over. `audit` names it."""
        for number in reversed(files.numbered(self.folder / "reviews")):
            with contextlib.suppress(MorphError):
                yield self.review(number)

    def add_review(self, review: dict[str, Any]) -> None:
        files.write_record(self._review_path(self.review_count()), review)

    def add_fault(self, dump: dict[str, Any]) -> None:
        number = max(files.numbered(self.folder / "faults"), default=-1) + 1
        if number < MOST_FAULT_DUMPS:
            with files.whole(self.folder / "faults" / f"{number:06d}.npz") as draft:
                np.savez(draft, **dump)

    def _stored_status(self) -> Status:
        path = self.folder / "status.json"
        return Status(**files.read_json(path)) if path.exists() else Status()

    def _review_path(self, number: int) -> Path:
        return self.folder / "reviews" / f"{number:06d}.json"

    def _is_claimed(self) -> bool:
        try:
            with filelock.FileLock(self.folder / _LOCK, blocking=False):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # Nobody trains in a folder that cannot be written.
            return False
