"""The encoder's versions, and the maps that carry their keys into the present one's basis."""

from typing import TypeVar

import numpy as np
from torch import Tensor

from morph_dist.core.records import Weights

Array = TypeVar("Array", np.ndarray, Tensor)
_TINY = 1e-12


class Lineage:
    """Every key is `width` wide. A version uses the first `sizes[version]` values, and the rest are
    reserved.

    `maps[v]` takes version v's keys straight to the present basis, so no chain is ever walked.
    """

    def __init__(self, size: int, width: int | None = None) -> None:
        self.width = width or size
        self.version = 0
        self.sizes = np.array([size])
        self.maps = self._unmoved(size)[None]

    @property
    def size(self) -> int:
        return int(self.sizes[self.version])

    def promote(self, step: np.ndarray, size: int) -> None:
        """Add a version of that `size`. `step` `[protected, old size]` has orthonormal rows."""
        padded = np.zeros((self.width, self.width))
        padded[: len(step), : self.size] = step
        self.maps = np.array([*(padded @ self.maps), self._unmoved(size)], np.float32)
        self.sizes = np.append(self.sizes, size)
        self.version = len(self.sizes) - 1

    def admit_later(self, later: "Lineage") -> None:
        """Take in the versions that came since, mapped back, so that their keys can be matched."""
        back = later.maps[self.version].T @ later.maps[len(self.sizes) :]
        self.maps, self.sizes = np.concatenate([self.maps, back]), later.sizes.copy()

    def lacks(self, version: int) -> bool:
        """Whether that version's keys miss some of what the present one's have."""
        return self._shared(version) < self.size - 0.5

    def loses(self, version: int) -> bool:
        """Whether that version's keys have some that the present one's have not."""
        return self._shared(version) < self.sizes[version] - 0.5

    def carry(self, keys: np.ndarray, versions: np.ndarray) -> np.ndarray:
        """Stored keys in the present basis, of unit length."""
        carried = np.empty_like(keys)
        for version in np.unique(versions):
            carried[versions == version] = keys[versions == version] @ self.maps[version].T
        return unit(carried)

    def weights(self) -> Weights:
        return {"maps": self.maps, "sizes": self.sizes, "version": np.array(self.version)}

    def adopt(self, weights: Weights) -> None:
        self.maps, self.sizes = weights["maps"].copy(), weights["sizes"].copy()
        self.version = int(weights["version"])

    def _shared(self, version: int) -> float:
        return float(np.square(self.maps[version]).sum())

    def _unmoved(self, size: int) -> np.ndarray:
        return np.diag(np.arange(self.width) < size).astype(np.float32)


def unit(rows: Array) -> Array:
    return rows / ((rows**2).sum(-1)[..., None] + _TINY) ** 0.5


def similarity(queries: Array, carried: Array, versions: Array, maps: Array) -> Array:
    """Cosines `[query, key]`, each within the part of the query that the key's version has."""
    reach = (((queries @ maps) ** 2).sum(-1) + _TINY) ** 0.5
    return queries @ carried.T / reach.T[:, versions]
