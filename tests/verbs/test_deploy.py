import json
import runpy
import subprocess
import sys

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import morph_dist
from benchmarks import onnx_alone
from benchmarks.exported import measure
from morph_dist import MorphError
from morph_dist.cli.main import main
from morph_dist.cluster.assembly import spec_of
from morph_dist.control.agent import Agent
from morph_dist.control.graph import Graph, largest_difference, trace
from morph_dist.control.networks import Networks
from morph_dist.core.protocols import Reading
from morph_dist.core.run import Run
from morph_dist.core.settings import NetworkSettings
from morph_dist.worlds.gym.envs import TaskVectorEnv
from morph_dist.worlds.tasks import make_worlds
from tests.parts import ROOT, train_small
from tests.verbs.tasks import Drift, Medley


@pytest.fixture(scope="module")
def medley_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "medley"
    train_small("tests.verbs.tasks:Medley", run, steps=300, settings={"reviewer.return_margin": 1})
    assert Run(run).releases.load(None).record["updates"] > 0
    return run


@pytest.mark.parametrize(("run", "episodes"), [("medley_run", 2), ("lift_run", 1)])
def test_file_agent_and_eval_agree_over_whole_episodes(request, run, episodes):
    run = request.getfixturevalue(run)
    result = measure(run, episodes)
    assert result["decisions"] >= 24 and result["action_difference"] < 1e-4
    counted = morph_dist.evaluate(run, episodes=episodes)["mean_return"]
    assert result["release_return"] == pytest.approx(counted, rel=1e-3)
    assert result["exported"]["mean_return"] == pytest.approx(counted, rel=1e-3)


def test_the_file_carries_goals_window_and_filter_as_the_agent_does():
    """Every weight is random, so that no path is muted as it is early in training."""
    networks = Networks(spec_of("lift"), NetworkSettings(width=32, core_size=4, window=5))
    random = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weights in [*networks.parameters(), networks.goals.embeddings]:
            weights.normal_(0, 0.2 if weights.ndim < 3 else 0.02, generator=random)
        networks.goals.embeddings.mul_(10)
        networks.normaliser.mean.normal_(generator=random)
        networks.normaliser.variance.uniform_(0.1, 9, generator=random)
        networks.goals.count.fill_(1000)
    agent, goals = Agent(networks, 3), set()
    for step in np.random.default_rng(0).normal(size=(9, 3, networks.spec.observation_size)):
        agent.observe(Reading(step.astype(np.float32)), np.full(3, not goals))
        goals |= set(agent.decide(None).goal.tolist())
    assert len(goals) > 2

    graph = Graph(networks)
    model = trace(graph, {})
    assert largest_difference(graph, model) < 1e-4
    networks.goals.count += 1
    assert largest_difference(graph, model) > 1e-2


def test_the_file_describes_itself_as_the_command_does(medley_run, tmp_path, capfd):
    main(["export", str(medley_run), str(tmp_path / "a b" / "Policy.ONNX"), "--release", "0"])
    printed = capfd.readouterr().out
    model = onnx.load(tmp_path / "a b" / "Policy.ONNX", "protobuf")
    onnx.checker.check_model(model, full_check=True)
    about = json.loads(model.metadata_props[0].value)
    assert (about["format"], about["release"]) == (1, 0)
    assert {port["name"]: (port["type"], port["shape"][1:]) for port in about["inputs"][:-1]} == {
        "observation.state": ("float32", [2, 2]),
        "observation.camera": ("uint8", [20, 24, 3]),
        "observation.action.0": ("int64", []),
        "observation.action.1": ("float32", []),
    }
    assert [each["high"] for each in about["outputs"][0]["channels"]] == [0.7, 40]
    for port, value in zip(about["inputs"], model.graph.input, strict=True):
        assert f"{value.name}: {port['type']}" in printed
        assert f"unit: {port['unit']}" in printed and port["unit"] in value.doc_string
    with pytest.raises(MorphError, match=r"End it in \.onnx"):
        morph_dist.export(medley_run, medley_run / "run.json")


def test_a_body_names_its_units_and_gets_its_controls(lift_run, tmp_path):
    ports = morph_dist.export(lift_run, tmp_path / "a.onnx")["inputs"]
    assert "rad/s" in ports[1]["unit"] and not any("not declared" in p["unit"] for p in ports)
    feed = {port["name"]: np.ones((1, port["shape"][1]), np.float32) for port in ports}
    session = onnxruntime.InferenceSession(str(tmp_path / "a.onnx"))
    action, control = session.run(["action", "control"], feed)
    worlds = make_worlds("lift", 1)
    worlds.reset(np.zeros(1, int), np.ones(1, int))
    worlds.step(np.ones(1, bool), action)
    np.testing.assert_allclose(control, worlds.batch.ctrl, atol=1e-6)
    np.testing.assert_allclose(morph_dist.load(lift_run).controls(action), control, atol=1e-6)


def test_a_batch_acts_as_each_of_its_worlds_would_alone(medley_run):
    envs = gymnasium.vector.SyncVectorEnv([Medley] * 3, autoreset_mode="Disabled")
    batch, observations, sent = morph_dist.load(medley_run), envs.reset(seed=[5, 6, 7])[0], []
    for step in range(8):
        if step == 3:
            is_over = np.array([False, True, False])
            observations, _ = envs.reset(seed=[None, 9, None], options={"reset_mask": is_over})
            batch.reset(is_over)
        sent.append(batch.act(observations))
        observations = envs.step(sent[-1])[0]
    with pytest.raises(MorphError, match="in the middle of 3 episodes"):
        batch.act(Medley().reset(seed=0)[0])
    with pytest.raises(MorphError, match="of the 3 worlds"):
        batch.reset([3])
    for world, seed, first in ((0, 5, 0), (1, 9, 3), (2, 7, 0)):
        alone, _ = onnx_alone.play(Medley(), batch, seed, 8 - first)
        np.testing.assert_allclose(np.array(sent)[first:, world], alone, atol=1e-4)


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        ([0.1, 0.2], r"shape \(2,\)"),
        ([[0.1], [np.nan]], "World 1 gave NaN"),
        (([0.1], {}), "tuple"),
        ({"place": 0.1}, "dict"),
        (np.zeros((0, 1)), r"shape \(0, 1\)"),
    ],
)
def test_a_bad_observation_is_named_and_leaves_no_trace(drift_run, observation, cause):
    agent, untroubled = morph_dist.load(drift_run), morph_dist.load(drift_run)
    assert agent.act([0.5]) == untroubled.act([0.5])
    with pytest.raises(MorphError, match=cause):
        agent.act(observation)
    action = agent.act([0.3])
    assert action == untroubled.act([0.3]) and Drift().action_space.contains(action)


def test_eyes_come_singly_or_in_batches_and_must_fit_together(lift_run):
    agent = morph_dist.load(lift_run)
    observations, _ = TaskVectorEnv("lift", 2).reset(seed=3)
    actions, second = agent.act(observations), {k: v[1] for k, v in observations.items()}
    agent.reset()
    for name, cause in (("depth_m", r"depth_m with shape \(1, 32"), ("body", "body with shape")):
        with pytest.raises(MorphError, match=cause):
            agent.act(second | {name: second[name][1:]})
    with pytest.raises(MorphError, match="without rgb"):
        agent.act(second["body"])
    np.testing.assert_allclose(agent.act(second), actions[1], atol=1e-5)


def test_load_and_export_need_no_ray_simulator_or_task(drift_run, tmp_path):
    script = f"""
import sys
sys.modules.update(ray=None, mujoco=None, tests=None)
import morph_dist
assert morph_dist.export({str(drift_run)!r}, "a.onnx")["ok"]
print(morph_dist.load({str(drift_run)!r}).act([0.5])[0])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(morph_dist.load(drift_run).act([0.5])[0])


def test_the_example_gets_one_return_in_both_ways(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    train_small("Pendulum-v1", "run", steps=1)
    monkeypatch.setattr(sys, "argv", ["deploy.py", "run"])
    runpy.run_path(str(ROOT / "examples" / "deploy.py"))
    loaded, exported = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert loaded < -100 and exported == pytest.approx(loaded, abs=0.1)
