"""Flawed senses, from training to the audit of a recording."""

import json

import numpy as np
import pytest
import torch

import morph_dist
from morph_dist import MorphError
from morph_dist.cli.main import main
from morph_dist.cluster.assembly import spec_of
from morph_dist.control.agent import Agent
from morph_dist.control.graft import graft
from morph_dist.control.networks import Networks
from morph_dist.core.recordings import Recording
from morph_dist.core.records import SenseStatus
from morph_dist.core.settings import NetworkSettings
from morph_dist.verbs.demo import SHIPPED
from morph_dist.worlds.tasks import make_worlds
from tests.parts import chunks_of, forge, train_small

LATE_EYES = {"eyes": {"delay_ms": 100, "loss": 0.2}}
INJECTED = {
    "touch": {"offset_ms": -730, "delay_ms": 20, "jitter_ms": 2, "corruption": 0.1},
    "eyes": {"offset_ms": 41, "delay_ms": 65, "rate_hz": 10, "loss": 0.1},
    "actuators.lag_ms": 15,
    "shoves": {"force_n": 5, "rate_hz": 2},
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    morph_dist.evaluate(SHIPPED, episodes=1, flaws=INJECTED, record=folder)
    return (folder / "000000.npz").read_bytes()


@pytest.fixture
def recording(recorded, tmp_path):
    (tmp_path / "a.npz").write_bytes(recorded)
    return tmp_path / "a.npz"


def test_the_shipped_release_lifts_with_late_and_lossy_eyes():
    assert morph_dist.evaluate(SHIPPED, episodes=20, flaws=LATE_EYES)["successes"] >= 14


def test_the_body_waits_for_its_first_frame_and_doubt_grows_in_the_dark():
    flaws = {"eyes": {"delay_ms": 100, "fails_at_ms": 50, "fails_for_ms": 200}}
    with morph_dist.simulate(SHIPPED, flaws=flaws) as robot:
        steps = [(robot.uncertainty_m, robot.step().controller) for _ in range(8)]
    doubts, controllers = zip(*steps, strict=True)
    assert controllers[:3] == ("other", "other", "policy") and doubts[1] == np.inf
    assert (np.diff(doubts[2:7]) > 0).all() and doubts[7] < doubts[6]


def test_status_and_age_are_inputs_and_a_missing_reading_is_the_last_one():
    flaws = {"observation": {"delay_ms": 100, "offset_ms": 900, "corruption": 0.5}}
    spec, worlds = spec_of("Pendulum-v1", flaws), make_worlds("Pendulum-v1", 1, flaws=flaws)
    agent, seen = Agent(Networks(spec, NetworkSettings()), 1), []
    agent.networks.normaliser.mean[:3] = 7
    worlds.reset(np.zeros(1, int), np.array([5]))
    for step in range(20):
        agent.observe(worlds.sense(), np.array([step == 0]))
        worlds.step(np.ones(1, bool), np.zeros((1, 1)))
        seen.append(agent.observation[0])
    values, hot, age_s = np.split(np.array(seen), [3, 8], 1)
    status = hot.argmax(1)
    assert status[0] == SenseStatus.UNKNOWN and (values[:2] == 7).all()
    np.testing.assert_allclose(age_s[status == SenseStatus.PRESENT], 0.1, atol=1e-6)
    spoilt = np.flatnonzero(status == SenseStatus.CORRUPTED)
    assert len(spoilt) > 3 and np.array_equal(values[spoilt], values[spoilt - 1])
    np.testing.assert_allclose(age_s[spoilt], age_s[spoilt - 1] + 0.05, atol=1e-6)


def test_a_flawed_run_inherits_records_exports_and_acts(drift_run, tmp_path):
    run, settings = tmp_path / "run", {"flaws": ["observation.loss=0.4"]}
    train_small("tests.verbs.tasks:Drift", run, steps=400, init=drift_run, settings=settings)
    steps = chunks_of("tests.verbs.tasks:Drift", 1, settings)[0].steps
    is_lost = steps["sense_status"][:, 0] == SenseStatus.FAILED
    assert np.array_equal(is_lost, steps["observation"][:, 1 + SenseStatus.FAILED])
    assert is_lost.any()
    assert morph_dist.load(run, release=0).act([0.5]) == pytest.approx(
        morph_dist.load(drift_run).act([0.5]), abs=1e-6
    )
    exported = morph_dist.export(run, tmp_path / "a.onnx")
    assert exported["ok"] and exported["inputs"][1]["name"] == "observation.reception"

    def second_action(value, **told):
        agent = morph_dist.load(run)
        agent.act([0.5])
        return agent.act([value], **told)

    failed = {"status": {"observation": "Failed"}}
    assert second_action(0, **failed) == second_action(9, **failed) != second_action(9)
    for told in ({"status": {"observation": "gone"}}, {"age_s": {"observation": -1}}):
        with pytest.raises(MorphError, match="cannot be read"):
            second_action(0, **told)
    with pytest.raises(MorphError, match="flaws is"):
        train_small("tests.verbs.tasks:Drift", run, settings={"flaws": "none"})


def test_a_new_sense_changes_nothing_until_it_is_trained():
    old, new = spec_of("lift"), spec_of("lift-hearing", {"sound.loss": 0.1})
    settings = NetworkSettings(width=16)
    before, after = Networks(old, settings), Networks(new, settings)
    for weight in before.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    after.adopt(graft(before.weights(), old, new, settings))
    kept = np.r_[: old.observation_size - 29, -29:0]
    window, drive = torch.randn(5, 4, new.observation_size), torch.randn(5, 35)
    outputs = []
    for networks, seen, channels in ((before, window[..., kept], slice(-1)), (after, window, kept)):
        features = networks.features(networks.normaliser(seen), drive)
        choice = networks.choose(features, drive, torch.full([5], -1), networks.noise(5, None))
        mean, spread, *logits = networks.model(features, drive)
        value = networks.critics(features, networks.goals(choice.goal), drive)
        predicted = [
            each[:, :-1][:, kept] if networks is after else each[:, channels]
            for each in (mean, spread)
        ]
        outputs.append([choice.command, value, mean[:, -1], *predicted, *logits])
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)


def test_a_swap_says_what_is_reused():
    def fates(task=None, **options):
        table = morph_dist.swap(SHIPPED, task, **options)["table"]
        return [row["fate"] for row in table if row["part"] in ("encoder", "core", "motor policy")]

    assert fates() == ["reuse"] * 3
    assert fates("lift-hearing") == fates(flaws=LATE_EYES) == ["reuse", "retrain", "retrain"]
    assert fates(flaws="shoves.force_n=9") == ["reuse", "reuse", "retrain"]
    assert fates("tabletop") == ["reuse", "relearn", "relearn"]
    with pytest.raises(MorphError, match="calibrated with other flaws"):
        morph_dist.evaluate(SHIPPED, planner="short", flaws=LATE_EYES)


def test_audit_recovers_what_was_injected(recording, capfd):
    main(["audit", str(recording), "--json"])
    found = {row["sense"]: row for row in json.loads(capfd.readouterr().out)["table"]}
    for sense in ("touch", "eyes"):
        for figure in ("offset_ms", "delay_ms"):
            assert found[sense][figure] == pytest.approx(INJECTED[sense][figure], abs=1)
    assert found["touch"]["corrupted"] and found["joints"]["delay_ms"] == 0
    assert found["actuators"]["delay_ms"] == 15
    assert {*Recording.read(recording).events["kind"]} == {"shove"}
    assert morph_dist.replay(SHIPPED, recording=recording)["ok"]


def _shift(field, seconds):
    return lambda rows: np.add(rows["packets"][field][:, 0], seconds, rows["packets"][field][:, 0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (_shift("received_s", 0.02), "before it was received"),
        (_shift("stamp_s", -0.03), "The delay of joints is 30 ms"),
        (_shift("echo_s", np.nan), "cannot be timed"),
        (lambda rows: np.copyto(rows["realised"], rows["command"]), "lag by 0 ms"),
        (lambda rows: np.copyto(rows["realised"], rows["realised"][::-1]), "No lag"),
    ],
)
def test_audit_rejects_what_does_not_add_up(recording, change, cause):
    forge(recording, change)
    result = morph_dist.audit(recording, correct=True)
    assert cause in " ".join(result["problems"]) and not result["corrected"]


def test_a_correction_is_a_new_version(recording, recorded):
    (heir,) = morph_dist.audit(recording.parent, correct=True)["corrected"]
    old, new = Recording.read(recording), Recording.read(recording.with_name("a.v2.npz"))
    assert recording.read_bytes() == recorded and new.about.corrects == old.sha256
    again = morph_dist.audit(heir, correct=True)
    assert again["ok"] and not again["corrected"]
    assert all(abs(row["offset_ms"] or 0) < 0.01 for row in again["table"])
    with pytest.raises(MorphError, match="never written over"):
        new.write(recording)
    with np.load(recording) as stored:
        np.savez(recording, **{**stored, "decisions": new.rows})
    assert "checksum is wrong" in morph_dist.audit(recording)["problems"][0]
