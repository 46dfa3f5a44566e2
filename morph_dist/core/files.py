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
_SEAL = "crc32"
_CHECKSUM_BYTES = 8
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    TypeError,
    zipfile.BadZipFile,
    zlib.error,
    SafetensorError,
)


@contextlib.contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Give a draft path for a file or folder. It reaches the disk before it takes `path`'s name."""
    draft = path.with_name(f".draft-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    discard(draft)
    try:
        yield draft
        for written in [*draft.rglob("*"), draft]:
            _sync(written)
        draft.replace(path)
        _sync(path.parent)
    finally:
        discard(draft)


@contextlib.contextmanager
def reading(path: Path, remedy: str = "Restore it from a copy.") -> Iterator[None]:
    """Name `path` in any error that comes of reading it."""
    try:
        yield
    except _DAMAGE as error:
        raise MorphError(f"{path} cannot be read: {error}. {remedy}") from error


def check_format(path: Path, found: object, known: int) -> None:
    if found != known:
        raise MorphError(
            f"{path} has format {found}, and this MORPH reads format {known}. "
            "Install the version that made it, or a later one."
        )


def remove(folder: Path) -> None:
    """It loses its name first, so that it is never seen half removed."""
    draft = folder.with_name(f".draft-{folder.name}")
    discard(draft)
    folder.rename(draft)
    for left_over in folder.parent.glob(".draft-*"):
        discard(left_over)


def numbered(folder: Path) -> list[int]:
    """The numbers that name the entries of `folder`, in order."""
    return sorted(int(path.stem) for path in folder.glob("[0-9]*") if path.stem.isdecimal())


def write_json(path: Path, value: Any) -> None:
    with whole(path) as draft:
        draft.write_text(json.dumps(value, indent=2) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def write_record(path: Path, record: dict[str, Any]) -> None:
    """JSON that carries a checksum of itself."""
    with whole(path) as draft:
        draft.write_bytes(_sealed(record))


def read_record(path: Path) -> dict[str, Any]:
    with reading(path):
        data = path.read_bytes()
        record = {name: value for name, value in dict(json.loads(data)).items() if name != _SEAL}
        if data != _sealed(record):
            raise ValueError("its checksum is wrong")
        return record


def write_state(path: Path, state: State) -> None:
    """As one `.npz`: the arrays, and a JSON tree that refers to them. A checksum ends the file."""
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array
        return {_ARRAY: name}

    tree = json.dumps(state, default=set_aside).encode()
    archive = io.BytesIO()
    np.savez(archive, tree=np.frombuffer(tree, np.uint8), **arrays)
    archive.write(_checksum(archive.getvalue()))
    path.write_bytes(archive.getbuffer())


def read_state(path: Path) -> State:
    with np.load(io.BytesIO(_checked(path)), allow_pickle=False) as arrays:
        tree = arrays["tree"].tobytes()
        return json.loads(tree, object_hook=lambda n: arrays[n[_ARRAY]] if _ARRAY in n else n)


def archive(path: Path, most_bytes: int) -> np.lib.npyio.NpzFile:
    """Unlike `np.load`, it takes no other kind of file for a pickle."""
    with zipfile.ZipFile(path) as members:
        if sum(member.file_size for member in members.infolist()) > most_bytes:
            raise ValueError(f"it holds over {most_bytes:,} bytes")
    return np.lib.npyio.NpzFile(path.open("rb"), own_fid=True, allow_pickle=False)


def check_state(path: Path) -> None:
    with reading(path):
        _checked(path)


def _checked(path: Path) -> bytes:
    data = path.read_bytes()
    if _checksum(memoryview(data)[:-_CHECKSUM_BYTES]) != data[-_CHECKSUM_BYTES:]:
        raise ValueError("its checksum is wrong")
    return data


def _checksum(data: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(data)


def _sealed(record: dict[str, Any]) -> bytes:
    seal = {_SEAL: _checksum(json.dumps(record).encode()).decode()}
    return (json.dumps(record | seal, indent=2) + "\n").encode()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
