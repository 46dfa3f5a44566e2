"""MuJoCo Warp against C MuJoCo, on whichever device Warp has."""

import dataclasses
import functools

import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.perception.perceiver import Perceiver
from morph_dist.perception.tracking import NUMBER
from morph_dist.robots import Signal
from morph_dist.worlds.tasks import make_worlds
from tests import robots
from tests.parts import assert_same, train_small
from tests.robots import ROVER, drive, save, task

pytestmark = pytest.mark.warp
COUNT = 4
ALL = np.ones(COUNT, bool)


@pytest.fixture
def begin(tmp_path):
    def started(name, simulator, seeds=range(COUNT)):
        if name == "rover":
            return robots.started(task(save(tmp_path)), seeds, simulator)
        worlds = make_worlds(name, len(seeds), simulator=simulator)
        worlds.reset(np.arange(len(seeds)), np.array(seeds))
        return worlds

    return started


def wander(worlds, decisions, seed=0):
    noise = np.random.default_rng(seed).normal(size=(decisions, COUNT, worlds.spec.action_size))
    return (0.06 * noise.cumsum(0)).clip(-1, 1)


def share_unlike(host, device):
    """Of the pixels. Rounding moves a few across an edge."""
    unlike = (np.abs(host.rgb[:].astype(int) - device.rgb[:]) > 1).any(-1)
    for name in ("depth_m", "own_depth_m"):
        unlike |= ~np.isclose(getattr(host, name)[:], getattr(device, name)[:], rtol=5e-3)
    return unlike.mean()


@pytest.mark.parametrize("name", ["lift", "fetch", "rover"])
def test_trajectories_senses_pixels_and_utility_are_c_mujocos(name, begin):
    host, device = begin(name, "mujoco"), begin(name, "warp")
    start = host.batch.qpos.copy()
    for number, command in enumerate(wander(host, 10)):
        if number == 6:
            for worlds in (host, device):
                worlds.reset(np.array([1, 3]), np.array([11, 12]))
        expected, reading = host.sense(), device.sense()
        np.testing.assert_allclose(reading.vector, expected.vector, atol=0.03)
        assert share_unlike(expected.sight, reading.sight) < 0.005
        expected, outcome = host.step(ALL, command), device.step(ALL, command)
        np.testing.assert_allclose(outcome.utility, expected.utility, atol=1e-3)
        assert not outcome.broken.any()
    assert np.abs(host.batch.qpos - start).max() > 0.1
    np.testing.assert_allclose(device.batch.qpos, host.batch.qpos, atol=2e-3)
    assert (device.picture(0, 32) != host.picture(0, 32)).mean() < 0.05


@pytest.mark.parametrize("name", ["lift", "fetch", "rover"])
def test_the_same_pixels_give_the_same_tracks_on_host_and_device(name, begin):
    worlds = begin(name, "warp")
    host, device = Perceiver(COUNT, 0.05), Perceiver(COUNT, 0.05)
    for number, command in enumerate(2 * wander(worlds, 25)):
        sight, fresh = worlds.sense().sight, ALL & (number == 0)
        images = {each: getattr(sight, each)[:] for each in ("rgb", "depth_m", "own_depth_m")}
        expected = host.see(dataclasses.replace(sight, **images), fresh)
        np.testing.assert_allclose(device.see(sight, fresh), expected, atol=1e-3)
        np.testing.assert_array_equal(device.tracks[..., NUMBER], host.tracks[..., NUMBER])
        assert (device.owners[:] != host.owners).mean() < 1e-3
        worlds.step(ALL, command.clip(-1, 1))
    assert expected[:, -1].all(), "each world has found its target"


def test_a_decision_fetches_only_the_fields_that_the_task_reads_and_the_tracks(begin, monkeypatch):
    import warp

    worlds, perceiver = begin("lift", "warp"), Perceiver(COUNT, 0.05)
    perceiver.see(worlds.sense().sight, ALL)
    drive(worlds, 0)
    fetched, fetch = [], warp.array.numpy

    def spy(array, *more, **options):
        values = fetch(array, *more, **options)
        fetched.append(values.nbytes)
        return values

    monkeypatch.setattr(warp.array, "numpy", spy)
    drive(worlds, 0)
    perceiver.see(worlds.sense().sight, ~ALL)
    read = "qpos qvel sensordata actuator_force geom_xpos site_xpos site_xmat cam_xpos cam_xmat"
    floats = sum(worlds.batch.bind(name).size for name in read.split()) + perceiver.tracks.size
    assert sum(fetched) == 4 * (floats + 2 * COUNT) == 2036 * COUNT


def test_an_idle_world_waits_and_a_seed_alone_fixes_an_episode(begin):
    used, new = begin("rover", "warp"), begin("rover", "warp", [7])
    drive(used, decisions=3)
    before = used.batch.qpos.copy()
    used.step(np.arange(COUNT) != 1, np.ones((COUNT, 2)))
    assert (used.batch.qpos == before).all(1).tolist() == [False, True, False, False]
    used.reset(np.array([2]), np.array([7]))
    for worlds in (used, new):
        drive(worlds, decisions=4)
    np.testing.assert_allclose(used.batch.qpos[2], new.batch.qpos[0], atol=1e-4)


@pytest.mark.parametrize("simulator", ["mujoco", "warp"])
@pytest.mark.parametrize("name", ["lift", "rover"])
def test_saved_worlds_carry_on_in_either_simulator(name, simulator, begin):
    first, second = begin(name, "warp"), begin(name, simulator, range(10, 10 + COUNT))
    drive(first, 0.2, decisions=3)
    drive(second, 0)
    second.restore(first.state())
    assert_same(first.state(), second.state())
    np.testing.assert_allclose(drive(first, 0.2).utility, drive(second, 0.2).utility, atol=1e-4)
    np.testing.assert_allclose(first.batch.qpos, second.batch.qpos, atol=1e-3)
    assert share_unlike(second.sense().sight, first.sense().sight) < 0.005


@pytest.mark.parametrize("value", [np.nan, 1e12])
def test_a_blow_up_is_reported_for_its_world_alone(value, begin):
    worlds = begin("lift", "warp")
    worlds.batch.qvel[1, 8] = value
    worlds.batch._send(np.array([1]))
    assert drive(worlds, 0).broken.tolist() == [False, True, False, False]
    assert not (np.abs(worlds.wreckage(1)["state"]) < 1e6).all()
    worlds.reset(np.array([1]), np.array([5]))
    assert not drive(worlds, 0).broken.any()
    assert np.isfinite(worlds.sense().vector).all()


def test_a_step_that_runs_out_of_room_for_contacts_is_taken_again(begin, monkeypatch):
    monkeypatch.setattr("morph_dist.worlds.warp_simulation.CONTACTS", 2)
    host, device = begin("rover", "mujoco"), begin("rover", "warp")
    for worlds in (host, device):
        drive(worlds, decisions=6)
    assert device.batch._doublings > 0
    np.testing.assert_allclose(device.batch.qpos, host.batch.qpos, atol=2e-3)


def flat(name, scene):
    return getattr(scene, name).reshape(len(scene), -1)


def test_a_fixed_body_that_a_reset_moves_is_met_where_it_is(tmp_path):
    def block(world, random):
        world.body("rock").pos = 0, 1, -0.18
        world.body("rock").quat = 0.8, 0.6, 0, 0
        world.site("peak").pos = 0, 0, 0.2
        world.geom("rock").pos = 0, 0, 0.001

    names = ("qpos", "xpos", "xmat", "xipos", "ximat", "geom_xpos", "site_xpos", "site_xmat")
    signals = {name: Signal(functools.partial(flat, name)) for name in names}
    made = task(save(tmp_path), reset=block, signals=signals)
    host, device = (robots.started(made, [0], each) for each in ("mujoco", "warp"))
    for worlds in (host, device):
        drive(worlds, 0, decisions=4)
    assert host.batch.body("ball").xpos[0, 2] > 0.06
    np.testing.assert_allclose(host.batch.site("peak").xpos[0], (0, 0.808, -0.124))
    np.testing.assert_allclose(device.sense().vector, host.sense().vector, atol=0.01)


def test_what_warp_cannot_simulate_is_refused(tmp_path):
    mjcf = save(
        tmp_path, ROVER.replace("<option ", '<option noslip_iterations="3" integrator="discrete" ')
    )
    with pytest.raises(MorphError, match=r"noslip.*actor\.simulator"):
        task(mjcf).make_worlds(1, simulator="warp")


def test_a_run_trains_on_warp_and_resumes_on_c_mujoco(tmp_path):
    run = tmp_path / "run"
    train_small("lift", run, steps=500, settings={"actor.simulator": "warp"})
    first = morph_dist.status(run)
    assert first["updates"] > 0
    train_small("lift", run, steps=first["env_steps"] + 100, settings={"actor.simulator": "mujoco"})
    assert morph_dist.status(run)["env_steps"] > first["env_steps"]
    assert morph_dist.audit(run)["ok"]
