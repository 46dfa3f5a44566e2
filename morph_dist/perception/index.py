"""Nearest keys."""

import faiss
import numpy as np


class Index:
    """Keys are numbered in the order in which they were added."""

    def __init__(self, size: int) -> None:
        self._index = faiss.IndexFlatL2(size)

    def __len__(self) -> int:
        return self._index.ntotal

    def add(self, keys: np.ndarray) -> None:
        self._index.add(keys)

    def search(self, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and numbers, `[key, count]`, nearest first. -1 fills empty places."""
        return self._index.search(keys, count)
