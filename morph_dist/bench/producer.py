"""An actor without worlds or networks. It loads no PyTorch, so a machine can hold dozens."""

import dataclasses

from morph_dist.core.protocols import Store
from morph_dist.core.records import Chunk, Weights


class Producer:
    def __init__(self, chunk: Chunk, index: int) -> None:
        self._chunk = dataclasses.replace(chunk, actor=index)

    def write(self, store: Store, chunks: int) -> None:
        for _ in range(chunks):
            self._chunk = dataclasses.replace(self._chunk, number=self._chunk.number + 1)
            store.insert(self._chunk)

    def adopt(self, weights: Weights) -> None:
        self._weights = {name: array.copy() for name, array in weights.items()}

    def close(self) -> None:
        """There is nothing to release."""
