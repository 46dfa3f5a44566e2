"""Real roles at a small size, and ways to look at what they leave behind."""

import hashlib
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import morph_dist
from morph_dist.cluster.assembly import build_actor, build_learner, first_encoder, spec_of
from morph_dist.core.presets import apply_presets, override
from morph_dist.core.recordings import Recording
from morph_dist.core.settings import Settings

ROOT = Path(__file__).parent.parent
SMALL = [ROOT / role / "small.yaml" for role in ("actors", "learner", "replay")]


def small_settings(changes=None):
    return override(apply_presets(Settings(), SMALL), changes or {})


def actor_and_learner(task, changes=None):
    settings, spec = small_settings(changes), spec_of(task, (changes or {}).get("flaws", ()))
    return build_actor(task, spec, settings, 0, first_encoder(spec)), build_learner(spec, settings)


def chunks_of(task, count, changes=None):
    actor, learner = actor_and_learner(task, changes)
    weights = learner.networks.weights()
    return [actor.collect(weights).chunk for _ in range(count)]


def train_small(task, run, **options):
    return morph_dist.train(task, run, **{"config": SMALL, "serial": True, "quiet": True} | options)


def fingerprint(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def forge(path, change):
    """Change a recording's rows, and give it a checksum that fits."""
    recording = Recording.read(path)
    change(recording.rows)
    path.unlink()
    recording.write(path)


def events(run):
    accumulator = EventAccumulator(str(run / "tensorboard"), size_guidance={"scalars": 0})
    return accumulator.Reload()


def assert_same(a, b, where="state"):
    """Exact equality of two trees of state."""
    if isinstance(a, dict):
        assert a.keys() == b.keys(), where
        for key in a:
            assert_same(a[key], b[key], f"{where}.{key}")
    elif isinstance(a, list):
        for index, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{where}.{index}")
    else:
        assert np.array_equal(a, b), where
