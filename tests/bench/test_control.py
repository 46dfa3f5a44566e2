import json

import numpy as np
import pytest

import morph_dist
from morph_dist.bench.control import comparison, frames, reaching
from morph_dist.bench.control.experiment import misses
from morph_dist.verbs.demo import SHIPPED


def test_the_short_form(lift_run, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "BISECTIONS", 0)
    monkeypatch.setattr("morph_dist.worlds.stand.DECISIONS", 12)
    monkeypatch.setattr("morph_dist.core.run.Manifest.check_spec", lambda *_: None)
    monkeypatch.setattr(reaching, "DECISIONS", 3)
    monkeypatch.setattr(frames, "UPDATES", 20)
    result = morph_dist.bench("control", run=lift_run, out=tmp_path, count=1)
    assert "the disturbed policy is outside 60% to 80%" in result["missed"]
    assert len(result["table"]) == 25
    assert result["headline, long"]["episodes"] == 6
    rows = json.loads((tmp_path / "comparison.json").read_text())["rows"]
    returns = {(row["condition"], row["controller"]): row["mean_return"] for row in rows}
    assert returns["held-out", "fixed"] == returns["held-out", "policy"]
    assert returns["moved ball", "fixed"] != returns["moved ball", "policy"]
    terms = json.loads((tmp_path / "ablations.json").read_text())["frame"]["terms"]
    assert sum(terms["after"].values()) < sum(terms["before"].values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--run"),
        ({"run": "nowhere"}, "nowhere"),
        ({"run": SHIPPED, "parts": ["latncy"]}, "latency"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    with pytest.raises(morph_dist.MorphError, match=message):
        morph_dist.bench("control", out=tmp_path, **options)


def test_pairing_sees_a_small_gain_that_separate_intervals_would_not():
    reference = np.arange(100)[None] < 70
    figures = comparison.paired(np.arange(100)[None] < 76, reference)
    assert (figures["gain"], figures["failure_ratio"]) == (0.06, 0.8)
    assert 0 < figures["gain_interval"][0] < 0.06 < figures["gain_interval"][1]


@pytest.mark.parametrize(
    ("ratio", "best_gain", "missed"),
    [
        (0.5, 0, []),
        (0.51, 0, ["no planner halves the failures"]),
        (0.5, -1, ["long is worse on x"]),
    ],
)
def test_the_better_planner_is_held_to_the_gates(ratio, best_gain, missed):
    headline = {
        "policy": {"successes": 70, "episodes": 100},
        "short": {"successes": 60},
        "long": {"successes": 85, "failure_ratio": ratio},
    }
    rows = [{"controller": "long", "condition": "x", "gain_interval": [-2, best_gain]}]
    assert misses({"comparison": {"headline": headline, "rows": rows}}) == missed
