"""The `sample-efficient` preset on dm_control, after 100,000 steps with action repeat 2.

python benchmarks/efficiency.py FOLDER TASK [SEED]

TASK is walker or cheetah. A decision is two steps, whose rewards are summed.
"""

import sys
from pathlib import Path

import gymnasium
from gymnasium.wrappers import RepeatAction, TimeLimit

import morph_dist

REPEAT = 2
STEPS = 100_000
PUBLISHED = {"walker": 961.9, "cheetah": 519.1}
"""TD-MPC2's mean returns, from the results in its repository."""


def _repeated(name: str) -> gymnasium.Env:
    env = gymnasium.make(f"shimmy:dm_control/{name}-v0")
    return TimeLimit(RepeatAction(env, REPEAT), 1000 // REPEAT)


def walker() -> gymnasium.Env:
    return _repeated("walker-walk")


def cheetah() -> gymnasium.Env:
    return _repeated("cheetah-run")


if __name__ == "__main__":
    folder, name, *seed = sys.argv[1:]
    run, task = Path(folder, name), f"{__file__}:{name}"
    # A run ends with a whole chunk, of at most 128 decisions.
    steps = STEPS // REPEAT - 128
    options = dict(steps=steps, seed=int(*seed), config="sample-efficient", serial=True)
    status = morph_dist.train(task, run, **options)
    result = morph_dist.evaluate(run, episodes=50)
    print(
        f"{name}: {result['mean_return']:.1f} (deviation {result['return_deviation']:.0f}) after "
        f"{REPEAT * status['env_steps']:,} steps and {status['trained_s']:.0f} s; "
        f"TD-MPC2 has {PUBLISHED[name]}"
    )
