"""A task that raises, hangs, returns NaN or changes shape."""

import subprocess
import sys
import time

import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.core.sources import locate
from morph_dist.worlds.tasks import make_worlds
from tests import toys
from tests.parts import train_small

FAULTY = "tests.toys:third_faulty"
SETTINGS = {"recovery.step_s": 1, "reviewer.episodes": 3, "reviewer.share": 1}
CAUSES = {
    "raise": r"raised in its step: KeyError: 'planted'\n(.|\n)*toys\.py",
    "hang": r"hung in its step for 1 s \(recovery\.step_s\)\n(.|\n)*toys\.py",
    "nan": r"returned NaN in its observation at \[0\]",
    "reward": "returned inf in its reward",
    "shape": r"returned its observation with shape \(2,\), having declared \(1,\)",
}
WORLD = r"tests\.toys:third_faulty: world 2 \(seed \d+, after \d+ steps\) "


@pytest.mark.parametrize(
    ("how", "purpose", "role"),
    [*((how, "TRAIN", "actor 0") for how in CAUSES), ("raise", "REVIEW", "reviewer")],
)
def test_training_names_the_world_and_the_cause_and_resumes(
    tmp_path, monkeypatch, how, purpose, role
):
    monkeypatch.setenv("TOY_FAULT", f"{how} {purpose}")
    with pytest.raises(MorphError, match=rf"In {role} on [\d.]+, {WORLD}{CAUSES[how]}"):
        train_small(FAULTY, tmp_path, steps=300, settings=SETTINGS)
    failed = morph_dist.status(tmp_path)
    assert failed["state"] == "failed" and failed["env_steps"] > 0
    assert "world 2" in failed["incidents"][0]

    monkeypatch.delenv("TOY_FAULT")
    resumed = train_small(FAULTY, tmp_path, steps=failed["env_steps"] + 1, settings=SETTINGS)
    assert resumed["state"] == "finished"
    assert resumed["restored_checkpoint"] == failed["checkpoint"]
    assert resumed["chunks"] == failed["chunks"] + 1

    monkeypatch.setenv("TOY_FAULT", f"{how} EVAL")
    with pytest.raises(MorphError, match=WORLD + CAUSES[how]):
        morph_dist.evaluate(tmp_path, episodes=4)


def test_slow_worlds_are_each_given_the_whole_limit():
    class Slow(toys.Reach):
        def step(self, action):
            time.sleep(0.1 * self.steps)
            return super().step(action)

    worlds = make_worlds(locate(Slow).name, 12, step_s=0.6)
    worlds.reset(np.arange(12), np.arange(12))
    outcomes = [worlds.step(np.ones(12, bool), np.zeros((12, 1))) for _ in range(2)]
    assert (outcomes[1].utility > 0).all()


@pytest.mark.parametrize(
    ("method", "replacement", "complaint"),
    [
        ("__init__", lambda env: 1 / 0, "raised in its making: ZeroDivisionError"),
        ("reset", lambda env, seed: sys.exit(3), "raised in its reset: SystemExit"),
        ("reset", lambda env, seed: np.zeros(2), r"did not return \(observation, info\)"),
        (
            "reset",
            lambda env, seed: ([np.nan], {}),
            "NaN in its observation at .0., from its reset",
        ),
        ("step", lambda env, action: ([0], 0, False, {}), "did not return .*truncated"),
        ("step", lambda env, action: ([0], None, 0, 0, {}), "a NoneType for its reward"),
    ],
)
def test_other_slips_are_named_too(method, replacement, complaint):
    with pytest.raises(MorphError, match=f"world 0.* {complaint}"):
        worlds = make_worlds(locate(type("Slip", (toys.Reach,), {method: replacement})).name, 1)
        worlds.reset(np.arange(1), np.arange(1))
        worlds.step(np.ones(1, bool), np.zeros((1, 1)))


def test_a_hang_that_cannot_be_interrupted_ends_the_process_and_says_why():
    script = """if True:
        import signal, time
        from morph_dist.core import blame
        blame.GRACE_S = 0.2
        with blame.Blame("stuck", 0.1).during("step"):
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
            time.sleep(9999)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and "stuck: world 0 hung in its step" in done.stderr
