"""Nearest keys: exact while there are few, and from the nearest cells once there are many."""

import contextlib
import functools
import math
from collections.abc import Iterator

import faiss
import numpy as np

EXACT_KEYS = 32_768
PROBES = 16
_CELLS_PER_ROOT = 2
_COPIES_PER_KEY = 4
_GPU_SCRATCH_BYTES = 2**28


class Index:
    """Keys are numbered in the order in which they were added.

    Cells are laid out at `exact_keys`, and afresh whenever the keys have doubled, so they follow
    what memory comes to hold. The index in service keeps answering while each `add` copies a few
    keys to its successor, so the work of an `add` stays in proportion to its own keys. The same
    calls always give the same answers, and the distances are always those of the stored keys.

    Where FAISS sees a GPU the keys go there, and every search is exact.
    """

    def __init__(self, size: int, exact_keys: int = EXACT_KEYS) -> None:
        self._index: faiss.Index = faiss.IndexFlatL2(size)
        self._successor: faiss.IndexIVFFlat | None = None
        self._lay_out_at: float = exact_keys
        if faiss.get_num_gpus():
            self._index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, self._index)
            self._lay_out_at = math.inf

    def __len__(self) -> int:
        return self._index.ntotal

    def add(self, keys: np.ndarray) -> None:
        with one_thread():
            self._index.add(keys)
            if self._successor is None and len(self) >= self._lay_out_at:
                self._successor = self._empty_cells()
                self._lay_out_at = 2 * len(self)
            self._hand_over(_COPIES_PER_KEY * len(keys))

    def search(self, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and numbers, `[key, count]`, nearest first. -1 fills empty places."""
        with one_thread():
            return self._index.search(keys, count)

    def keys(self, numbers: np.ndarray) -> np.ndarray:
        with one_thread():
            return self._index.reconstruct_batch(numbers)

    def _empty_cells(self) -> faiss.IndexIVFFlat:
        """Their centres are a sample of the keys. k-means would hold an `add` up for seconds."""
        count = min(len(self), _CELLS_PER_ROOT * math.isqrt(len(self)))
        sample = np.random.default_rng(0).choice(len(self), count, replace=False)
        centres = faiss.IndexFlatL2(self._index.d)
        centres.add(self._index.reconstruct_batch(sample))
        cells = faiss.IndexIVFFlat(centres, centres.d, count)
        cells.nprobe = PROBES
        cells.make_direct_map()
        return cells

    def _hand_over(self, most: int) -> None:
        if self._successor is None:
            return
        copied = self._successor.ntotal
        numbers = np.arange(copied, min(copied + most, len(self)))
        self._successor.add(self._index.reconstruct_batch(numbers))
        if self._successor.ntotal == len(self):
            self._index, self._successor = self._successor, None


def has_gpu_build() -> bool:
    return hasattr(faiss, "StandardGpuResources")


@functools.cache
def _gpu_resources() -> "faiss.StandardGpuResources":
    """One for the process, and a small one, as the learner may be on the same GPU."""
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(_GPU_SCRATCH_BYTES)
    return resources


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """FAISS would otherwise take every core, in every actor."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
