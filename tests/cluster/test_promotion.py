"""The slow loop, on one product line of look-alikes that real tickets have told apart."""

import dataclasses
import shutil

import numpy as np
import pytest
from scipy.stats import special_ortho_group

import morph_dist
from morph_dist import MorphError
from morph_dist.bench.migration import planted, stream
from morph_dist.bench.migration.library import Library, cohort
from morph_dist.cli.text import describe
from morph_dist.cluster.assembly import build_owner
from morph_dist.core import files
from morph_dist.core.journal import Backfill, Entry, News
from morph_dist.core.run import Run
from morph_dist.core.settings import EncoderSettings
from morph_dist.memory.backfill import backfill
from morph_dist.memory.casework import standings
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids.dossier import is_held_out
from morph_dist.perception.solids.metric import BLOCK, FIRST_SIZE, WIDTH
from morph_dist.perception.solids.substrate import shipped, substrate_of
from morph_dist.reviewer.gate import judge_encoder
from morph_dist.reviewer.trial import measure
from tests.parts import actor_and_learner, assert_same, events, small_settings, train_small

OBJECTS = 288
SETTINGS = EncoderSettings(updates=300)
SLOW_LOOP = {"encoder.updates": 300, "encoder.updates_per_lesson": 100, "reviewer.share": 1e-6}


@pytest.fixture(scope="module")
def met():
    library = Library(SETTINGS)
    return [(arrival, library.meet(arrival)) for arrival in cohort(50, 0, OBJECTS)]


def stocked(met, **changes):
    library = Library(dataclasses.replace(SETTINGS, **changes))
    for arrival, sighting in met:
        library.admit(arrival, sighting)
    return library


@pytest.fixture(scope="module")
def promoted(met, tmp_path_factory):
    """A run that has been promoted, and a copy of its folder from every write on the way."""
    folder = tmp_path_factory.mktemp("promotion")
    run, copies, sync = folder / "run", [], files._sync
    train_small("fetch", run, steps=1, settings=SLOW_LOOP)
    first = morph_dist.status(run)["identities"]
    traces = stocked(met).memory.traces
    Run(run).journal().append([Entry(first + n, trace, 0) for n, (trace,) in traces.items()])

    def has_promoted():
        return Run(run).releases.load(None).record["encoder_version"] > 0

    def copy_as_if_killed(path):
        sync(path)
        is_backfill = "memory" in path.parts and has_promoted() and len(copies) < 16
        if "releases" in path.parts or "reviews" in path.parts or is_backfill:
            copies.append(shutil.copytree(run, folder / str(len(copies))))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_sync", copy_as_if_killed)
        train_small("fetch", run, steps=1200)
    return run, copies


def test_a_sustained_failure_leads_to_a_promotion_that_all_can_see(promoted):
    run, _ = promoted
    status = morph_dist.status(run)
    (verdict,) = (each for each in status["verdicts"] if each["kind"] == "encoder")
    assert verdict["verdict"]["passed"], verdict["verdict"]
    assert status["encoder_version"] == verdict["encoder_version"] == 1
    assert verdict["trial"]["remedy"]["after"] > verdict["trial"]["remedy"]["before"]
    assert "Encoder review" in describe(status) and "tail_residual" in describe(status)
    assert events(run).Scalars("encoder/passed")[0].value == 1
    (refill,) = (each for each in Run(run).journal().read() if isinstance(each, Backfill))
    assert 0.05 < len(refill.anchors) / (10 * status["identities"]) <= 0.1
    rows = np.concatenate([files.read_state(p)["rows"] for p in run.glob("checkpoints/replay/*")])
    assert set(rows["encoder_version"]) == {0, 1}
    assert morph_dist.audit(run)["problems"] == []


def test_a_kill_at_any_write_leaves_the_old_release_or_the_new(promoted):
    run, copies = promoted
    whole = [Run(run).releases.load(number).encoder for number in (0, None)]
    by_version = {}
    for copy in copies:
        release = Run(copy).releases.load(None)
        assert_same(release.encoder, whole[release.record["encoder_version"]])
        assert morph_dist.audit(copy)["problems"] == []
        by_version.setdefault(release.record["encoder_version"], []).append(copy)
    assert len(by_version[0]) >= 4 and len(by_version[1]) >= 4
    for copy in (by_version[0][-1], by_version[1][0]):
        assert train_small("fetch", copy, steps=1200)["encoder_version"] >= 1
        assert morph_dist.audit(copy)["problems"] == []


def test_a_rollback_keeps_later_identities_and_training_goes_on_from_it(promoted, tmp_path):
    run = shutil.copytree(promoted[0], tmp_path / "run")
    before, folder = morph_dist.status(run), Run(run)
    result = morph_dist.rollback(run, 0)
    assert (result["release"], result["encoder_version"]) == (before["release"] + 1, 0)
    played = [morph_dist.evaluate(run, episodes=2, release=each) for each in (0, None)]
    assert played[0]["mean_return"] == played[1]["mean_return"]

    substrate = substrate_of(folder.releases.load(None).encoder)
    memory = Memory(substrate.lineage, folder.journal().read())
    assert len(memory) == before["identities"]
    newest = memory.next_identity - 1
    assert memory.gallery.versions(np.array(memory.anchors[newest])).min() == 1
    (hit, *_), *_ = memory.shortlist(substrate.keys(memory.traces[newest][0].image), 4)
    assert hit.identity == newest

    train_small("fetch", run, steps=1)
    weights = folder.checkpoints.latest().weights
    assert weights["version"] == before["updates"]
    name = "motor_policy.net.last"
    assert_same(weights[name], folder.releases.load(0).weights[name])
    for steps in (1400, 1):
        train_small("fetch", run, steps=steps)
    assert not np.array_equal(folder.checkpoints.latest().weights[name], weights[name])
    memory = Memory(substrate.lineage, folder.journal().read())
    assert not memory.gallery.versions(np.arange(len(memory.gallery))).any()
    assert morph_dist.audit(run)["problems"] == []
    (promotion,) = (each for each in before["verdicts"] if each["kind"] == "encoder")
    assert morph_dist.rollback(run, promotion["release"])["encoder_version"] == 1


def test_a_rollback_is_refused_while_training_and_to_a_release_that_is_not_there(lift_copy):
    with pytest.raises(MorphError, match="no release 77"):
        morph_dist.rollback(lift_copy, 77)
    with Run(lift_copy).claimed(), pytest.raises(MorphError, match="Stop it first"):
        morph_dist.rollback(lift_copy, 0)


def test_training_and_review_share_no_identity_and_success_asks_for_no_candidate(met):
    case = stocked(met).inspect()
    assert all(map(is_held_out, case.trial.identity))
    assert not any(map(is_held_out, case.study.anchors.identity))
    assert stocked(met, tolerance=case.failure_rate).inspect() is None


def test_the_gate_blames_each_planted_flaw_and_accepts_a_rotated_remedy(met):
    library = stocked(met)
    nursery = planted.Nursery(shipped().weights(), library.inspect(), SETTINGS, 0)
    assert nursery.verdict(nursery.better()).passed
    for kind, flaw in planted.FLAWS.items():
        failed = nursery.verdict(flaw.plant(nursery, 0.5)).failed
        assert flaw.blamed in failed and not set(failed) & set(flaw.spared), kind


def test_an_encoder_that_has_lost_its_harmonics_fails_on_the_operators(met):
    good, case = shipped().weights(), stocked(met).inspect()
    mixing = good["encoder.weights"].copy()
    mixing[shipped().encoder.identity_size :] = 0
    trial = measure(good, good | {"encoder.weights": mixing}, case.trial, "retrieval")
    assert trial.operators.before > 0.9 and trial.operators.after < 0.1


def test_failing_tickets_train_the_decoder_and_move_no_key(met):
    library = stocked(met, tolerance=1, updates=400)
    worn = library.substrate.weights()
    worn["decoder.net.4.bias"][:2] += 0.06
    library.substrate.adopt(worn)
    for (trace,) in library.memory.traces.values():
        trace.evidence[:] = -1
    case = library.inspect()
    trial = measure(worn, library.train(case), case.trial, case.study.failure)
    assert trial.failure == "prediction" and trial.mean_residual < 1e-5
    assert trial.decoder.after < trial.decoder.before


def test_backfill_takes_the_worst_first_and_only_its_share(met):
    library = stocked(met)
    memory, substrate = library.memory, library.substrate
    substrate.lineage.promote(np.eye(FIRST_SIZE), FIRST_SIZE + BLOCK)
    shares = [each.hit_share for each in standings(memory, substrate.lineage, range(len(memory)))]
    (change,), _ = backfill(memory, substrate, 0.1, 0)
    worst = np.argsort(shares, kind="stable")[: len(memory) // 10]
    assert set(map(memory.identity_of, change.anchors)) == set(worst)
    memory.apply(change)
    assert backfill(memory, substrate, 0.1, 0) == ([], None)


def test_with_no_reserve_left_a_candidate_consolidates_and_all_is_re_encoded(met):
    library = stocked(met, updates=100)
    weights = library.substrate.weights()
    weights["metric.output.weight"][FIRST_SIZE:] *= 0.05
    library.substrate.adopt(weights)
    library.substrate.lineage.promote(np.eye(FIRST_SIZE), WIDTH)
    full, case = library.substrate.weights(), library.inspect()
    candidate = library.train(case)
    failed = judge_encoder(measure(full, candidate, case.trial, "retrieval")).failed
    assert not {"identities", "migration"} & set(failed)
    library.promote(candidate)
    assert library.substrate.lineage.size == FIRST_SIZE + BLOCK
    assert library.re_encoded == len(library.memory.gallery)
    assert library.top_1([arrival for arrival, _ in met]) > 0.9


def test_an_exact_rotation_changes_nothing_that_control_or_retrieval_sees():
    def rotated(with_map):
        substrate, rotation = shipped(), special_ortho_group.rvs(FIRST_SIZE, random_state=0)
        weights = substrate.weights()
        rows = weights["metric.output.weight"]
        rows[:FIRST_SIZE] = rotation @ rows[:FIRST_SIZE]
        substrate.lineage.promote(rotation if with_map else np.eye(FIRST_SIZE), FIRST_SIZE)
        return weights | substrate.lineage.weights()

    def train(journal, later_encoder):
        actor, learner = actor_and_learner("fetch", {"actor.chunk_steps": 50})
        weights, encoder, chunks, losses, sightings = learner.networks.weights(), first, [], [], []
        for _ in range(4):
            harvest = actor.collect(weights, None, News(0, journal, 0, encoder))
            lesson = learner.train([harvest.chunk], 1)
            weights, encoder = lesson.weights, later_encoder
            harvest.chunk.rows["encoder_version"] = 0
            chunks.append(harvest.chunk.rows)
            losses.append(lesson.samples)
            sightings += harvest.sightings
        return {"chunks": chunks, "losses": losses, "weights": weights}, sightings

    first = shipped().weights()
    journal = build_owner(small_settings()).admit(train([], first)[1])
    unmoved = train(journal, first)[0]
    assert_same(train(journal, rotated(True))[0], unmoved)
    with pytest.raises(AssertionError):
        assert_same(train(journal, rotated(False))[0], unmoved)

    images = np.concatenate([entry.trace.image for entry in journal])[::7, ..., ::-1]
    found = []
    for substrate in (shipped(), substrate_of(rotated(True))):
        found.append(Memory(substrate.lineage, journal).gallery.search(substrate.keys(images), 1))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_the_migration_bench_runs_every_method_and_says_what_it_missed(tmp_path):
    result = stream.migration(tmp_path, 0, 1, 48, 1, dataclasses.replace(SETTINGS, updates=5))
    assert [row["method"] for row in result["table"]] == [stream.PRODUCT, *stream.BASELINES]
    assert "seed 0: under 1 promotions" in result["missed"] and not result["ok"]
    assert all(row["oldest"] == row["oldest_re_encoded"] > 0.8 for row in result["table"])
