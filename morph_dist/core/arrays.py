"""State that is a set of arrays."""

from abc import ABC, abstractmethod

import numpy as np

from morph_dist.core.protocols import State


class ArrayState(ABC):
    def state(self) -> State:
        return {name: array.copy() for name, array in self._arrays().items()}

    def restore(self, state: State) -> None:
        for name, array in self._arrays().items():
            array[:] = state[name]

    @abstractmethod
    def _arrays(self) -> dict[str, np.ndarray]:
        """All that is remembered, in place."""
