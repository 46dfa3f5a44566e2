"""The folder that keeps identities between calls."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.images import visible
from morph_dist.core.journal import Journal

FORMAT = 1
"""Raise it with any change to how views or keys are made."""
PATIENCE_S = 60
_MANIFEST = "identities.json"
_FORMAT_KEY = "morph_identities_format"


class Album:
    def __init__(self, folder: Path) -> None:
        """It refuses a folder that holds anything else, and writes nothing."""
        self._folder = folder
        if self._is_vacant():
            return
        path = folder / _MANIFEST
        stored = files.read_json(path) if path.is_file() else None
        if not (isinstance(stored, dict) and _FORMAT_KEY in stored):
            raise MorphError(
                f"{folder} is not a memory of identities. Give --memory a folder that "
                "`morph identify` made, or a new or empty one."
            )
        files.check_format(folder, stored[_FORMAT_KEY], FORMAT)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[Journal]:
        """Be its one writer. The system frees the lock however the process ends."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self._folder / ".lock").acquire(timeout=PATIENCE_S)
        except filelock.Timeout:
            raise MorphError(
                f"{self._folder} is in use by another `morph identify`. Wait for it to end."
            ) from None
        with lock:
            if self._is_vacant():
                files.write_json(self._folder / _MANIFEST, {_FORMAT_KEY: FORMAT})
            yield Journal(self._folder / "journal")

    def _is_vacant(self) -> bool:
        return not visible(self._folder) if self._folder.is_dir() else not self._folder.exists()
