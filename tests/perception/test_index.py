import faiss
import numpy as np
import pytest

from morph_dist.perception import index as index_module
from morph_dist.perception.index import Index

SIZE = 8


def drifting(seed, count):
    """Later keys lie where no earlier key did."""
    keys = np.random.default_rng(seed).normal(size=(count, SIZE))
    keys[:, 0] += np.linspace(0, 40, count)
    return keys.astype(np.float32)


def filled(keys, **options):
    index = Index(SIZE, **options)
    for some in np.array_split(keys, max(1, len(keys) // 13)):
        index.add(some)
    return index


def squared_distances(queries, keys):
    return np.square(queries[:, None] - keys).sum(-1)


def test_a_small_index_is_exact_and_pads_what_it_lacks():
    keys, queries = drifting(0, 50), drifting(1, 7)
    distances, numbers = filled(keys).search(queries, 52)
    truth = squared_distances(queries, keys)
    assert (numbers[:, :50] == truth.argsort(1)).all() and (numbers[:, 50:] == -1).all()
    np.testing.assert_allclose(distances[:, :50], np.sort(truth), rtol=1e-4)
    assert (Index(SIZE).search(queries, 1)[1] == -1).all()


@pytest.mark.parametrize("step", [1, 37, 700])
def test_every_key_keeps_its_number_through_every_hand_over(step):
    keys = drifting(0, 700)
    index = Index(SIZE, exact_keys=100)
    for start in range(0, len(keys), step):
        index.add(keys[start : start + step])
        index.add(keys[:0])
        asked = np.unique(np.linspace(0, len(index) - 1, 20).astype(int))
        assert (index.search(keys[asked], 1)[1][:, 0] == asked).all()
    assert len(index) == len(keys)


def test_a_large_index_searches_a_part_and_finds_the_nearest_reproducibly():
    keys, queries = drifting(0, 20_000), drifting(1, 100)
    index = filled(keys, exact_keys=500)
    faiss.cvar.indexIVF_stats.reset()
    _, numbers = index.search(queries, 5)
    assert 0 < faiss.cvar.indexIVF_stats.ndis < 0.5 * len(queries) * len(keys)
    assert np.mean(numbers[:, 0] == squared_distances(queries, keys).argmin(1)) >= 0.95
    assert (filled(keys, exact_keys=500).search(queries, 5)[1] == numbers).all()


def test_one_added_key_moves_only_a_few_others(monkeypatch):
    sizes = []
    add = faiss.IndexIVFFlat.add

    def counted(cells, keys):
        sizes.append(len(keys))
        add(cells, keys)

    monkeypatch.setattr(faiss.IndexIVFFlat, "add", counted)
    index = Index(SIZE, exact_keys=100)
    for key in drifting(0, 600):
        index.add(key[None])
    assert 1 < max(sizes) < 10


def test_faiss_gets_its_threads_back():
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(3)
    with index_module.one_thread():
        inside = faiss.omp_get_max_threads()
    after = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(before)
    assert (inside, after) == (1, 3)
