import numpy as np
import pytest
from PIL import Image

from benchmarks.photographs import pairwise_f1, photograph, thing
from morph_dist.core.journal import Trace
from morph_dist.perception.lineage import Lineage
from morph_dist.perception.memory import Memory
from morph_dist.perception.photos.framing import view_of
from morph_dist.perception.photos.metric import fit_metric
from morph_dist.perception.photos.recognition import recognise
from morph_dist.perception.photos.senses import senses
from morph_dist.perception.photos.survey import Survey
from morph_dist.perception.photos.walk import Vigilance

STEP_RAD = np.radians(15)


@pytest.fixture(scope="module")
def pictures():
    """`[object, view]`: a turn each of a box, a can, a bottle, a mug and a toy."""
    rng = np.random.default_rng(1)
    things = [thing(rng, kind) for kind in range(5)]
    return np.array([[photograph(one, STEP_RAD * at, rng) for at in range(24)] for one in things])


def views(frames, change=lambda image: image):
    return np.array([view_of(change(Image.fromarray(frame)).convert("RGBA")) for frame in frames])


def empty():
    return Memory(Lineage(sum(senses().key_sizes)))


def test_encounters_that_share_no_view_are_grouped_by_object(pictures):
    order = np.random.default_rng(0).permutation(20)
    encounters = [views(frames) for frames in pictures.reshape(20, 6, 64, 64, 3)[order]]
    identities, entries = recognise(encounters, empty())
    assert pairwise_f1(identities, order // 4) > 0.9
    assert len(set(zip(identities, order // 4, strict=True))) == len(set(identities))
    assert any(entry.trace.evidence.any() for entry in entries)


def test_an_encounter_that_bridges_two_identities_merges_them(pictures):
    box, can = pictures[0], pictures[1]
    memory = empty()
    assert recognise([views(box[:3]), views(can[:3]), views(box[7:10])], memory)[0] == [0, 1, 2]
    identities, entries = recognise([views(box[2:8])], memory)
    assert identities == [0] and entries[0].absorbs == (2,)
    assert (len(memory), memory.resolve(2), memory.next_identity) == (2, 0, 3)
    assert recognise([views(box[7:10])], memory) == ([0], [])


def test_an_object_is_known_when_turned_moved_or_smaller(pictures):
    def elsewhere(image):
        wide = Image.new("RGB", (150, 90), (20, 20, 20))
        wide.paste(image.resize((50, 50)), (90, 5))
        return wide

    toy, mug = pictures[4, :4], pictures[3, :4]
    turned = views(toy, lambda image: image.transpose(Image.Transpose.ROTATE_90))
    encounters = [views(toy), views(mug), turned, views(mug, elsewhere)]
    assert recognise(encounters, empty())[0] == [0, 1, 0, 1]


def test_a_single_photograph_is_new_known_or_unknown(pictures):
    box, can, toy = pictures[0], pictures[1], pictures[4]
    singles = [box[2], can[0], toy[2], toy[3]]
    encounters = [views(box[[0, 1, 3, 4]]), *(views([frame]) for frame in singles)]
    memory = empty()
    assert recognise(encounters, memory)[0] == [0, 0, 1, 2, None]
    assert recognise(encounters, memory) == ([0, 0, 1, 2, None], [])


def test_the_view_that_proposes_never_confirms_however_often_it_is_repeated(pictures):
    known = views(pictures[0, :4])

    def confirmed(frames):
        images = [known, views(frames)]
        keys = [senses().key(senses().encode(image)) for image in images]
        traces = [Trace(image, key, key, key, key) for image, key in zip(images, keys, strict=True)]
        vigilance = Vigilance(Survey(traces))
        assert vigilance.proposals(len(known), radii=1)
        return {one.view - len(known) for one in vigilance.confirmations(1)}

    assert confirmed(pictures[0, [1, 2]]) == {0, 1}
    assert confirmed(pictures[0, [1, 1, 1]]) == set()
    assert 1 not in confirmed(pictures[[0, 1], 1])


def test_codes_turn_as_views_do(pictures):
    upright = views(pictures[:, 3])
    expected = senses().encode(np.rot90(upright, axes=(1, 2)).copy())
    turned = senses().turn(senses().encode(upright), np.pi / 2)
    np.testing.assert_allclose(turned, expected, atol=2e-3)


def test_a_steps_length_is_that_of_a_step_the_metric_has_not_seen():
    rng = np.random.default_rng(0)
    walk, nudges, unseen = rng.normal(size=(3, 60, 200)).astype(np.float32)
    metric = fit_metric(walk.cumsum(0), np.arange(59), nudges, [200])
    fair = np.linalg.norm(unseen @ metric.whitening, axis=1).mean()
    assert metric.steps.mean() == pytest.approx(fair, rel=0.1)
    assert np.linalg.norm(walk[1:] @ metric.whitening, axis=1).mean() < 0.75 * fair
