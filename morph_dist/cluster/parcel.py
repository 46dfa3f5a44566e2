"""A user's task, packed for the processes and nodes that do not have it.

Only what the task's own files name is taken, so the rest of its folder stays where it is.
"""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cloudpickle

from morph_dist.core import sources
from morph_dist.core.errors import MorphError

MOST_MEGABYTES = 500
TEXT_SUFFIXES = {".py", ".xml", ".mjcf", ".urdf", ".obj", ".mtl", ".usda", ".yaml", ".yml", ".json"}
"""Files that may name further files."""


@dataclass(frozen=True)
class Parcel:
    task: str
    folder: Path | None
    files: dict[Path, bytes]
    """By their paths within the folder."""
    factory: bytes | None
    """A callable that was given, pickled. It is opened only once the files are in place."""

    def open(self, scratch: str) -> None:
        """The folder itself is used if this node has it, with the same files."""
        folder = self.folder
        if folder and not all(_holds(folder / path, data) for path, data in self.files.items()):
            folder = self._unpack(scratch, folder.name)
            os.chdir(folder)
        sources.adopt(self.task, folder)
        if self.factory:
            sources.give(self.task, cloudpickle.loads(self.factory))

    def _unpack(self, scratch: str, name: str) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="morph-task-", dir=scratch), name)
        for path, data in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        return folder


def pack(task: str, travels: bool) -> Parcel:
    """No file is read unless the parcel `travels` to other machines."""
    folder, entry, factory = sources.folder_of(task), sources.entry_of(task), sources.given(task)
    files = _gather(task, folder, entry) if travels and folder and entry else {}
    try:
        return Parcel(task, folder, files, cloudpickle.dumps(factory) if factory else None)
    except Exception as error:  # Pickling runs the user's code.
        raise MorphError(
            f"{task} cannot be sent to the actors: {error}. Make what it holds inside it, "
            "or train with serial=True."
        ) from error


def _gather(task: str, folder: Path, entry: Path) -> dict[Path, bytes]:
    """Follow names from the task's file, until no file of the folder is newly named."""
    names = _names_in(task) | {entry.name, "__init__"}
    unnamed, files, size = list(folder.iterdir()), {}, 0
    while named := [path for path in unnamed if _is_named(path, names)]:
        unnamed = list(set(unnamed) - set(named))
        for path in named:
            if path.is_dir():
                unnamed += [] if _is_foreign(path) else path.iterdir()
            elif path.is_file():
                size += path.stat().st_size
                if size > 1e6 * MOST_MEGABYTES:
                    raise MorphError(
                        f"The files that {task} names come to over {MOST_MEGABYTES} MB with "
                        f"{path}. Move large ones out of {folder}, to a path that every node has."
                    )
                data = files[path.relative_to(folder)] = path.read_bytes()
                if path.suffix.lower() in TEXT_SUFFIXES:
                    names |= _names_in(data.decode(errors="replace"))
    return files


def _names_in(text: str) -> set[str]:
    """Words, dotted words and the parts of quoted paths."""
    patterns = r"\w+", r"[\w.-]+", r"""[^"'/\\\n]+"""
    return {name for pattern in patterns for name in re.findall(pattern, text)}


def _is_named(path: Path, names: set[str]) -> bool:
    """A hidden file, such as `.env`, is named by any attribute of that name, and often secret."""
    module = path.name.partition(".")[0] if path.suffix in (".py", ".so") else None
    return not path.name.startswith(".") and (path.name in names or module in names)


def _is_foreign(folder: Path) -> bool:
    """A virtual environment or a run, whose name is a common word, or a link that loops."""
    loops = folder.resolve() in map(Path.resolve, folder.parents)
    return loops or (folder / "pyvenv.cfg").exists() or (folder / "run.json").exists()


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data
