"""What an agent has been told and shown by people. Words are kept apart from what was sensed."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import filelock

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.journal import Journal
from morph_dist.core.run import rebuilt

FORMAT = 1
Role = Literal["name", "retraction", "instruction", "testimony", "question"]


@dataclass(frozen=True)
class Utterance:
    role: Role
    text: str
    speaker: str
    received_s: float
    """Since 1970."""
    referents: tuple[int, ...]
    """The identities that it was taken to be about."""


class Dialogue:
    """A folder that only grows, and that is made on the first write. Processes may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._utterances: list[Utterance] = []

    def things(self) -> Journal:
        """Those that were shown, and that the run itself does not know."""
        return Journal(self._folder / "things")

    def utterances(self) -> list[Utterance]:
        while (path := self._path(len(self._utterances))).exists():
            stored = files.read_record(path)
            files.check_format(path, stored.pop("format"), FORMAT)
            self._utterances.append(rebuilt(Utterance, stored))
        return list(self._utterances)

    def add(self, utterance: Utterance) -> None:
        with self.locked():
            record = {"format": FORMAT} | dataclasses.asdict(utterance)
            files.write_record(self._path(len(self.utterances())), record)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self._folder / ".lock").acquire(timeout=60)
        except OSError as error:
            raise MorphError(
                f"{self._folder} cannot be written: {error}. Give dialogue= another folder."
            ) from error
        with lock:
            yield

    def _path(self, number: int) -> Path:
        return self._folder / "said" / f"{number:06d}.json"
