import importlib.util
import json
import os
import socket
import subprocess
import sys

import pytest

import morph_dist
from morph_dist.cli.main import main
from morph_dist.core.run import Run
from morph_dist.verbs.demo import SHIPPED
from tests.parts import ROOT, SMALL, fingerprint, train_small

QUICK = ["--serial", "--steps", "200", "--config", *map(str, SMALL)]


@pytest.fixture
def morph(capfd):
    def run(*arguments):
        main([*map(str, arguments), "--json"])
        return json.loads(capfd.readouterr().out)

    return run


@pytest.fixture
def refusal(capfd, tmp_path, monkeypatch):
    """Runs a command that must be refused and change nothing, and gives its message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        before = fingerprint(tmp_path), set(tmp_path.rglob("*/"))
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--json"])
        out, error = capfd.readouterr()
        assert (stop.value.code, out) == (2, "")
        assert (fingerprint(tmp_path), set(tmp_path.rglob("*/"))) == before
        return error

    return run


def test_status_eval_and_doctor_keep_their_contract(morph, lift_run):
    status = morph("status", lift_run)
    assert status == morph_dist.status(lift_run)
    assert (status["state"], status["actors"]) == ("finished", 1)
    assert status["identities"] == len({each.identity for each in Run(lift_run).journal().read()})
    assert status["env_steps"] >= 700 > status["updates"] > 0
    assert status["replay_steps"] > 600 and status["encoder_version"] == 0
    assert status["reviews"] == 2 and status["release"] in (0, 1)

    result = morph("eval", lift_run, "--episodes", 3, "--release", 0)
    assert result == morph_dist.eval(lift_run, episodes=3, release=0)
    assert (result["episodes"], result["successes"], result["success_rate"]) == (3, 0, 0)
    assert result["mean_return"] > 0 and result["interval"] == pytest.approx([0, 0.5615], abs=1e-3)

    doctor = morph("doctor")
    assert doctor["extras"]["test"] and all(doctor["libraries"].values())
    assert "torch" in doctor["libraries"] and "pytest" not in doctor["libraries"]
    for extra, module in (("reverb", "reverb"), ("cluster", "aiohttp_cors")):
        assert doctor["extras"][extra] == bool(importlib.util.find_spec(module))


def test_the_demo_films_a_lift_and_leaves_the_package_as_it_was(morph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = fingerprint(SHIPPED)
    assert morph("demo")["success"]
    assert (tmp_path / "morph-demo.mp4").stat().st_size > 10_000
    assert morph("eval", SHIPPED, "--episodes", 10)["successes"] >= 8
    assert fingerprint(SHIPPED) == before
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 5e6


def test_the_help_of_train_lists_the_settings(capfd):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "--help"])
    assert "--learner.batch-size" in capfd.readouterr().out


def test_a_reader_that_has_left_causes_no_traceback(lift_run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "morph_dist", "status", lift_run]
    done = subprocess.run(command, cwd=ROOT, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_without_json_the_result_is_text(lift_run, capfd):
    main(["status", str(lift_run)])
    assert "Review at 0 steps: release 0 (the first release)" in capfd.readouterr().out


def test_flags_override_files_which_override_what_is_stored(morph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--learner.target-rate", 0.2, "--Learner.batch_size", "1.6e1", "--seed=5"]
    flags += ["--planner.refine", "no", "--network.time-scales", 2, 5]
    morph("train", "tests.toys:Chatty", *flags, *QUICK)
    (tmp_path / "more.yaml").write_text("learner: {batch_size: 24, goal_rows: 2}")
    flags = ["--serial", "--steps", 300, "--config", "more.yaml", "--learner.goal-rows", 4]
    status = morph("train", "--config", "actors/small", *flags, "tests.toys:Chatty")
    assert status["run"] == "runs/tests.toys-Chatty"
    settings = Run(status["run"]).manifest().settings
    learner = settings.learner
    assert (settings.planner.refine, settings.network.time_scales) == (False, (2, 5))
    assert (settings.seed, learner.target_rate, learner.batch_size) == (5, 0.2, 24)
    assert (learner.goal_rows, learner.precision) == (4, "float32")


def test_serial_training_needs_neither_ray_nor_a_compiler(tmp_path):
    script = "import sys, morph_dist.cli.main as m; m.main();"
    script += "assert not {'ray', 'reverb', 'tensorflow'} & sys.modules.keys()"
    arguments = ["train", "tests.toys:Reach", "--run", tmp_path / "a b"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments, "--json", *QUICK],
        cwd=ROOT,
        env=os.environ | {"CXX": "no-such-compiler"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["updates"] > 0
    assert "in float32" in done.stderr
    assert f"tensorboard --logdir '{tmp_path}/a b'" in done.stderr
    assert "morph replay" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Lift"], "Did you mean 'lift'"),
        (["no.such:factory"], "cannot be imported"),
        (["os:getcwd"], "gymnasium.Env"),
        (["CartPole-v1"], "bounded Box"),
        (["tests.toys:Unbounded"], "bounded Box"),
        (["lift", "--learner.batchsize", 3], "Did you mean --learner.batch-size?"),
        (["lift", "--lerner.learningrate=3"], "Did you mean --learner.learning-rate?"),
        (["lift", "--minuts", 3], "Did you mean --minutes?"),
        (["lift", "--learner.batch-size"], "expected one argument"),
        (["lift", "--config", "learner/smal"], "Did you mean 'learner/small'?"),
        (["lift", "--learner.batch-size", 0], "learner.batch_size is 0"),
        (["lift", "--actors", 0], "actors is 0"),
        (["lift", "--minutes", -1], "minutes is -1"),
        (["lift", "--minutes", "nan"], "minutes is nan"),
        (["lift", "--steps", 0], "steps is 0"),
        (["lift", "--replay.megabytes", 1], "two chunks"),
        (["lift", "--replay.megabytes", 1e6], "memory"),
        (["lift", "--replay.megabytes", 10, "--replay.shards", 4], "in a shard"),
        (["lift", "--actor.cpus", 999.5], "need 999.5 CPUs"),
        (["lift", "--learner.gpus", 64], "64 GPUs"),
        (["lift", "--learner.gpus", 1.5], "a whole number"),
        (["lift", "--actor.cpus", 1e-6], "at least 0.001"),
        (["lift", "--address", "head"], "HOST:PORT"),
        (["lift", "--address", "auto", "--serial"], "not both"),
        (["lift", "--replay.address", "localhost:1"], "replay.store"),
        (["lift", "--replay.store", "reverb", "--replay.address", "Host"], "'Host'. Give HOST"),
        (
            ["lift", "--replay.store", "reverb", "--replay.address", "a:1", "--replay.shards", 2],
            "both",
        ),
        (["lift", "--config", "absent.yaml"], "absent.yaml"),
    ],
)
def test_a_bad_train_is_refused(refusal, arguments, cause):
    assert cause in refusal("train", *arguments)


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_a_folder_that_is_not_a_run_is_refused(refusal, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for folder in (tmp_path, tmp_path / name):
        assert "not a MORPH run" in refusal("train", "lift", "--run", folder)
        assert "not a MORPH run" in refusal("status", folder)
    assert "not a MORPH run" in refusal("eval", "absent")


def test_an_incompatible_resume_is_refused(refusal, lift_copy):
    assert "is a run of lift" in refusal("train", "Pendulum-v1", "--run", lift_copy)
    assert "width is 32" in refusal("train", "lift", "--run", lift_copy, "--network.width", 64)
    assert "seed is 0" in refusal("train", "lift", "--run", lift_copy, "--seed", 1)


def test_a_changed_body_is_refused(refusal, tmp_path, monkeypatch):
    train_small("tests.toys:Changeable", tmp_path, steps=1)
    monkeypatch.setenv("TOY_BOUND", "7")
    assert "in its body" in refusal("train", "tests.toys:Changeable", "--run", tmp_path)
    assert "in its body" in refusal("eval", tmp_path)


def test_a_bad_eval_or_replay_is_refused(refusal, lift_copy):
    assert "no release 99" in refusal("eval", lift_copy, "--release", 99)
    assert "episodes is 0" in refusal("eval", lift_copy, "--episodes", 0)
    assert ".mp4 or .gif" in refusal("replay", lift_copy, "--video", lift_copy / "run.json")
    both = ["--release", 0, "--checkpoint"]
    assert "not both" in refusal("replay", lift_copy, "--video", "a.mp4", *both)


def test_pins_come_and_go(morph, refusal, lift_copy):
    assert morph("pin", lift_copy, 0)["pinned"] == morph("status", lift_copy)["pinned"] == [0]
    assert "no release 9" in refusal("pin", lift_copy, 9)
    assert morph("pin", lift_copy, 0, "--remove")["pinned"] == []


def test_a_bad_scale_or_bench_is_refused(refusal, lift_copy):
    assert "is not training" in refusal("scale", lift_copy, 2)
    assert "actors is 0" in refusal("scale", lift_copy, 0)
    with pytest.raises(morph_dist.MorphError, match="whole number"):
        morph_dist.scale(lift_copy, 2.5)
    assert "Did you mean 'cut-link'" in refusal("bench", "faults", "--kinds", "cutlink")
    assert "local run" in refusal("bench", "faults", "--kinds", "cut-link", "--layouts", "local")


def test_an_address_where_nothing_listens_is_refused_at_once(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(morph_dist.MorphError, match=r"cannot be joined.*refused"):
            train_small("tests.toys:Reach", tmp_path, serial=False, address=address)


def test_a_damaged_or_newer_run_is_named(refusal, lift_copy):
    for path in [*lift_copy.glob("checkpoints/0*/*"), *lift_copy.glob("releases/*/weights*")]:
        path.write_bytes(path.read_bytes()[:999])
    assert "weights.safetensors cannot be read" in refusal("eval", lift_copy, "--release", 0)
    assert "state.npz cannot be read" in refusal("train", "lift", "--run", lift_copy)
    (lift_copy / "run.json").write_text('{"morph_format": 2}')
    assert "has format 2" in refusal("status", lift_copy)
    (lift_copy / "run.json").write_text('{"morph_format": 1, "settings": {"novelty": 1}}')
    assert "made it. Unknown setting 'novelty'." in refusal("status", lift_copy)
