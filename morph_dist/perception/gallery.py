"""Keys of many encoder versions, each kept in the basis that it was made in."""

from array import array

import numpy as np

from morph_dist.perception.index import Index
from morph_dist.perception.lineage import Lineage, unit


class _Shelf:
    """The keys of one version."""

    def __init__(self, size: int) -> None:
        self.index = Index(size)
        self.anchors = array("q")
        self.in_use = 0


class Gallery:
    """A query is carried back to each version, so a promotion touches no stored key."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self._shelves: dict[int, _Shelf] = {}
        self._versions = array("q")
        self._places = array("q")

    def __len__(self) -> int:
        return len(self._versions)

    def add(self, keys: np.ndarray, version: int) -> range:
        """Gives the new anchors' numbers."""
        anchors = range(len(self), len(self) + len(keys))
        self._versions.extend([version] * len(keys))
        self._places.extend(self._shelve(anchors, keys, version))
        return anchors

    def replace(self, anchors: np.ndarray, keys: np.ndarray, version: int) -> None:
        places = self._shelve(anchors.tolist(), keys, version)
        for old, count in zip(*np.unique(self.versions(anchors), return_counts=True), strict=True):
            self._shelves[old].in_use -= count
            if not self._shelves[old].in_use:
                del self._shelves[old]
        np.asarray(self._versions)[anchors] = version
        np.asarray(self._places)[anchors] = places

    def versions(self, anchors: np.ndarray) -> np.ndarray:
        return np.asarray(self._versions)[anchors]

    def carried(self, anchors: np.ndarray) -> np.ndarray:
        """Their keys in the present basis."""
        versions, places = self.versions(anchors), np.asarray(self._places)[anchors]
        keys = np.zeros((len(anchors), self._lineage.width), np.float32)
        for version in np.unique(versions).tolist():
            stored = self._shelves[version].index.keys(places[versions == version])
            keys[versions == version, : stored.shape[1]] = stored
        return self._lineage.carry(keys, versions)

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and anchors `[query, count]`, nearest first. -1 fills empty places."""
        found = [self._search(version, queries, count) for version in self._shelves]
        found.append((np.full((len(queries), count), np.inf), np.full((len(queries), count), -1)))
        distances, anchors = map(np.hstack, zip(*found, strict=True))
        order = distances.argsort(1, kind="stable")[:, :count]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(anchors, order, 1)

    def _shelve(self, anchors: range | list[int], keys: np.ndarray, version: int) -> range:
        size = int(self._lineage.sizes[version])
        if version not in self._shelves:
            self._shelves[version] = _Shelf(size)
        shelf = self._shelves[version]
        shelf.index.add(keys[:, :size])
        shelf.anchors.extend(anchors)
        shelf.in_use += len(keys)
        return range(len(shelf.anchors) - len(keys), len(shelf.anchors))

    def _search(
        self, version: int, queries: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        lineage, shelf = self._lineage, self._shelves[version]
        back = lineage.maps[version][:, : lineage.sizes[version]]
        asked = queries[:, : lineage.size] if version == lineage.version else unit(queries @ back)
        distances, places = shelf.index.search(asked, count)
        anchors = np.asarray(shelf.anchors)[places]
        # A key that has been replaced stays on its shelf until the whole shelf has gone.
        is_found = (np.asarray(self._places)[anchors] == places) & (places >= 0)
        is_found &= self.versions(anchors) == version
        if lineage.loses(version):
            kept = np.linalg.norm(shelf.index.keys(places[is_found]) @ back.T, axis=1)
            distances[is_found] = 2 - (2 - distances[is_found]) / kept
        return np.where(is_found, distances, np.inf), np.where(is_found, anchors, -1)
