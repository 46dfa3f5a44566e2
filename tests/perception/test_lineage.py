import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import special_ortho_group

from morph_dist.perception.gallery import Gallery
from morph_dist.perception.lineage import Lineage, similarity, unit
from morph_dist.perception.solids.migration import nearest_map

WIDTH, FIRST, BLOCK = 12, 4, 2


class Chain:
    """Encoders that each show more of one hidden vector, in a basis of their own."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lineage = Lineage(FIRST, WIDTH)
        self.basis = np.eye(WIDTH)
        self.gallery = Gallery(self.lineage)
        self.hidden, self.sizes = np.zeros((0, WIDTH)), []

    def keys(self, hidden):
        shown = hidden * (np.arange(WIDTH) < self.lineage.size)
        return unit(shown @ self.basis.T).astype(np.float32)

    def store(self, count=6):
        hidden = self.random.normal(size=(count, WIDTH))
        self.gallery.add(self.keys(hidden), self.lineage.version)
        self.hidden = np.vstack([self.hidden, hidden])
        self.sizes += [self.lineage.size] * count

    def promote(self):
        size = self.lineage.size
        step = special_ortho_group.rvs(size, random_state=self.random)
        self.basis[:size] = step @ self.basis[:size]
        self.lineage.promote(step, size + BLOCK)

    def check(self):
        """Search gives the cosines of the hidden vectors, in the part that both sides have."""
        query = self.random.normal(size=(1, WIDTH))
        shared = np.arange(WIDTH) < np.minimum(self.sizes, self.lineage.size)[:, None]
        expected = (unit(self.hidden * shared) * unit(query * shared)).sum(1)
        distances, anchors = self.gallery.search(self.keys(query), 2 * len(expected))
        assert sorted(anchors[0, : len(expected)]) == list(range(len(expected)))
        assert (anchors[0, len(expected) :] == -1).all()
        found = 1 - distances[0, : len(expected)] / 2
        np.testing.assert_allclose(found, expected[anchors[0, : len(expected)]], atol=1e-4)
        every = np.arange(len(expected))
        stored = self.gallery.carried(every), self.gallery.versions(every)
        direct = similarity(self.keys(query), *stored, self.lineage.maps)
        np.testing.assert_allclose(direct[0], expected, atol=1e-4)


@given(st.integers(0, 10**6), st.integers(0, 4))
def test_keys_of_every_version_are_matched_through_one_map_each(seed, promotions):
    chain = Chain(seed)
    chain.store()
    for _ in range(promotions):
        chain.promote()
        chain.store()
    chain.check()
    assert [chain.lineage.lacks(v) for v in range(promotions + 1)] == [True] * promotions + [False]


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_a_backfilled_anchor_is_found_once_by_its_new_key(seed, count):
    chain = Chain(seed)
    for _ in range(2):
        chain.store()
        chain.promote()
    anchors = chain.random.permutation(12)[:count]
    chain.gallery.replace(anchors, chain.keys(chain.hidden[anchors]), 2)
    for anchor in anchors:
        chain.sizes[anchor] = chain.lineage.size
    chain.check()


@given(st.integers(0, 10**6))
def test_after_a_rollback_later_keys_are_mapped_back(seed):
    chain, earlier = Chain(seed), Lineage(FIRST, WIDTH)
    chain.promote()
    earlier.adopt(chain.lineage.weights())
    basis = chain.basis.copy()
    for _ in range(2):
        chain.store()
        chain.promote()
    chain.store()
    earlier.admit_later(chain.lineage)
    chain.lineage.adopt(earlier.weights())
    chain.basis = basis
    chain.check()
    assert [earlier.loses(version) for version in range(4)] == [False, False, True, True]


def test_a_thousand_maps_collapse_into_one_that_is_still_orthogonal():
    lineage, random = Lineage(8), np.random.default_rng(0)
    for _ in range(1000):
        lineage.promote(special_ortho_group.rvs(8, random_state=random), 8)
    np.testing.assert_allclose(lineage.maps[0] @ lineage.maps[0].T, np.eye(8), atol=1e-4)


def test_the_nearest_map_recovers_a_rotation():
    random = np.random.default_rng(0)
    old, rotation = unit(random.normal(size=(50, 6))), special_ortho_group.rvs(6, random_state=1)
    assert nearest_map(old, 3 * old @ rotation.T) == pytest.approx(rotation, abs=1e-6)
