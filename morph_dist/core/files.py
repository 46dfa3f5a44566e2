"""Files that are whole or absent, and that execute nothing when they are opened."""

import contextlib
import io
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import State

_ARRAY = "$array"
# zipfile raises RuntimeError where a damaged header claims encryption or an unknown compression.
_DAMAGE = (OSError, EOFError, ValueError, KeyError, RuntimeError)


@contextlib.contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Give a draft path for a file or folder. It reaches the disk before it takes `path`'s name."""
    draft = path.with_name(f".draft-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    _discard(draft)
    try:
        yield draft
        for written in [*draft.rglob("*"), draft]:
            _sync(written)
        draft.replace(path)
        _sync(path.parent)
    finally:
        _discard(draft)


@contextlib.contextmanager
def reading(path: Path, remedy: str = "Restore it from a copy.") -> Iterator[None]:
    """Name `path` in any error that comes of reading it."""
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, SafetensorError) as error:
        raise MorphError(f"{path} cannot be read: {error}. {remedy}") from error


def remove(folder: Path) -> None:
    """It loses its name first, so that it is never seen half removed."""
    draft = folder.with_name(f".draft-{folder.name}")
    _discard(draft)
    folder.rename(draft)
    for left_over in folder.parent.glob(".draft-*"):
        _discard(left_over)


def numbered(folder: Path) -> list[int]:
    """The numbers that name the entries of `folder`, in order."""
    return sorted(int(path.stem) for path in folder.glob("[0-9]*") if path.stem.isdecimal())


def write_json(path: Path, value: Any) -> None:
    with whole(path) as draft:
        draft.write_text(json.dumps(value, indent=2) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def write_state(path: Path, state: State) -> None:
    """As one `.npz`: the arrays, and a JSON tree that refers to them."""
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array
        return {_ARRAY: name}

    tree = json.dumps(state, default=set_aside).encode()
    np.savez(path, tree=np.frombuffer(tree, np.uint8), **arrays)


def read_state(path: Path) -> State:
    with zipfile.ZipFile(path) as archive:

        def array(name: str) -> np.ndarray:
            # Only a member that is read to its end has its checksum checked.
            return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

        tree = array("tree").tobytes()
        return json.loads(tree, object_hook=lambda n: array(n[_ARRAY]) if _ARRAY in n else n)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
