import pickle

import numpy as np
import pytest
import torch

from morph_dist.actors.escrow import Escrow, EscrowError
from morph_dist.control.agent import Agent
from morph_dist.control.world_model import WorldModel
from morph_dist.core.journal import News
from morph_dist.core.protocols import Reading
from morph_dist.core.records import Controller, SenseStatus
from morph_dist.core.seeds import Purpose, purpose_of
from morph_dist.learner.batches import transitions
from morph_dist.perception.solids.substrate import shipped
from morph_dist.worlds.gym.worlds import GymWorlds
from morph_dist.worlds.lift import LiftWorlds
from tests.parts import actor_and_learner, assert_same, chunks_of, small_settings, spec_of

COUNTER = "tests.toys:Counter"


def joined(chunks):
    return np.concatenate([chunk.rows[chunk.overlap :] for chunk in chunks])


def spy(monkeypatch, owner, method, note):
    real = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *given: (note(*given), real(*given))[1])


def test_rule_1_every_step_is_predicted_then_acted_then_observed_then_scored(monkeypatch):
    actor, learner = actor_and_learner(COUNTER)
    order = []
    moments = [(WorldModel, "forward"), (GymWorlds, "step"), (GymWorlds, "sense")]
    for owner, method in [*moments, (WorldModel, "surprise")]:
        spy(monkeypatch, owner, method, lambda *_, method=method: order.append(method))
    steps = actor.collect(learner.networks.weights()).chunk.steps
    assert order == ["forward", "step", "sense", "surprise"] * 16
    assert np.isfinite(steps["score"]).all() and len(np.unique(steps["score"])) > 5


def test_rule_1_a_ticket_is_scored_once_on_later_evidence_by_the_weights_that_made_it():
    networks = actor_and_learner(COUNTER)[1].networks
    agent, escrow = Agent(networks, 1), Escrow(networks)
    agent.observe(Reading(np.ones((1, 2))), np.array([True]))
    evidence = agent.observation, np.ones(1), np.zeros(1, bool)
    escrow.commit(5, agent.decide(None))
    with pytest.raises(EscrowError, match="not been scored"):
        escrow.commit(6, agent.decide(None))
    with pytest.raises(EscrowError, match="not the outcome"):
        escrow.score(5, *evidence)
    escrow.score(6, *evidence)
    with pytest.raises(EscrowError, match="no ticket"):
        escrow.score(6, *evidence)
    escrow.commit(6, agent.decide(None))
    networks.version += 1
    with pytest.raises(EscrowError, match="weights changed"):
        escrow.score(7, *evidence)


def test_rule_3_request_command_and_motion_are_recorded_apart(monkeypatch):
    sent = []
    spy(monkeypatch, LiftWorlds, "step", lambda _, active, command: sent.append(command.copy()))
    rows = joined(chunks_of("lift", 1))[:8]
    np.testing.assert_array_equal(rows["command"], sent[:8])
    np.testing.assert_array_equal(rows["filter_state"][1:], rows["command"][:-1])
    assert np.abs(rows["request"] - rows["command"]).mean() > 0.1
    waist_command, waist_angle = 0.5 * rows["command"][:-1, :, 0], rows["observation"][1:, :, 0]
    assert np.corrcoef(waist_command.ravel(), waist_angle.ravel())[0, 1] > 0.5
    assert np.abs(waist_command - waist_angle).mean() > 0.01


def test_rule_5_an_ending_that_is_both_is_terminal_and_every_final_observation_is_kept():
    rows = joined(chunks_of(COUNTER, 6))
    step, tag = rows["observation"].astype(int).transpose(2, 0, 1)
    last = step == tag % 7
    np.testing.assert_array_equal(rows["terminal"], last & (tag % 3 > 0))
    np.testing.assert_array_equal(rows["cut_off"], last & (tag % 3 == 0))
    np.testing.assert_array_equal(rows["acted"], step <= tag % 7)
    assert set(tag[last] % 3) == {0, 1, 2}
    np.testing.assert_array_equal(step[1:], np.where(rows["acted"], step + 1, 0)[:-1])


def test_rule_7_records_carry_their_provenance():
    actor, learner = actor_and_learner("lift")
    learner.networks.version.fill_(41)
    rows = joined([actor.collect(learner.networks.weights()).chunk])[:8]
    assert (rows["policy_version"] == 41).all() and (rows["encoder_version"] == 0).all()
    assert (rows["body_version"] == int(spec_of("lift").body, 16)).all()
    assert (rows["episode"] == 0).all() and (rows["split"] == 0).all()
    assert len(set(rows["seed"][0])) == 4 and (purpose_of(rows["seed"]) == Purpose.TRAIN).all()
    assert (rows["controller"] == Controller.POLICY).all()
    assert (rows["sense_status"] == SenseStatus.PRESENT).all()
    np.testing.assert_allclose(rows["duration_s"], 0.05)
    np.testing.assert_allclose(rows["received_s"][3], 0.15)
    np.testing.assert_allclose(rows["captured_s"][3, 0], [0.15, 0.15, 0.14, 0.14, 0.14, 0.14])


def test_long_episodes_start_out_of_step(monkeypatch):
    monkeypatch.setattr("morph_dist.actors.actor.LONG_EPISODE", 10)
    rows = joined(chunks_of("tests.toys:declared_reach", 3))
    lengths = [1 + world["step"][world["cut_off"]][:2] for world in rows.T]
    assert np.array_equal(lengths, [[5, 20], [10, 20], [15, 20], [20, 20]])


def test_the_learner_rebuilds_the_actors_state_and_behaviour_probability():
    actor, learner = actor_and_learner("tests.toys:Reach")
    networks, span = learner.networks, small_settings().span
    torch.nn.init.normal_(networks.motor_policy.net.first)
    torch.nn.init.normal_(networks.motor_policy.net.last, std=0.05)
    for _ in range(3):
        learner.store.insert(actor.collect(networks.weights()).chunk)
    sequences = learner.store.sample(200, prioritised=False)
    batch, now = transitions(sequences, networks, span, 1, torch.float32), sequences[:, span.past]
    with torch.no_grad():
        features = networks.features(batch.window, batch.filter_state)
        state = features, networks.goals(batch.goal)
        one = networks.motor_policy(*state, torch.ones(200, 1))
        noise = (torch.tensor(now["request"]).atanh() - one.mean) / (one.value.atanh() - one.mean)
        rebuilt = networks.motor_policy(*state, noise).log_probability
    np.testing.assert_allclose(rebuilt, now["log_probability"], atol=0.01)


def test_an_actor_resumes_from_arrays_that_are_read_only_as_rays_are():
    def frozen(value):
        buffers = []
        data = pickle.dumps(value, 5, buffer_callback=buffers.append)
        return pickle.loads(data, buffers=[bytes(each) for each in buffers])

    (actor, learner), (successor, _) = (actor_and_learner("tabletop") for _ in range(2))
    job = learner.networks.weights(), None, News(0, [], 0, shipped().weights())
    actor.collect(*job)
    successor.restore(frozen(actor.state()))
    for each in (actor, successor):
        each.collect(*job)
    assert any(scene["pursuits"] for _, scene in actor.state()["attention"]["scenes"])
    assert_same(actor.state(), successor.state())


def test_each_chunk_opens_with_the_end_of_the_one_before():
    first, second = chunks_of(COUNTER, 2)
    assert (first.number, second.number) == (0, 1)
    assert np.array_equal(second.rows[: second.overlap], first.rows[-second.overlap :])


def test_a_lift_world_that_goes_nan_is_reset_and_dumped_and_none_of_it_is_sent(monkeypatch):
    def poison(worlds, *_):
        if worlds.batch.time[2] == pytest.approx(0.25) and not poisoned:
            poisoned.append(worlds.batch.qvel[2].fill(np.nan))

    poisoned = []
    actor, learner = actor_and_learner("lift")
    spy(monkeypatch, LiftWorlds, "step", poison)
    harvest = actor.collect(learner.networks.weights())
    rows = joined([harvest.chunk])
    (dump,) = harvest.faults
    assert (dump["step"], dump["seed"]) == (5, rows["seed"][0, 2])
    assert np.isnan(dump["state"]).any()
    assert all(np.isfinite(rows[name]).all() for name in rows.dtype.names)
    assert rows["acted"][4:7, 2].tolist() == [True, False, True]
    assert rows["episode"][6].tolist() == [0, 0, 1, 0]
