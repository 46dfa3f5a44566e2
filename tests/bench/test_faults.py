import json
from collections import Counter

import pytest

import morph_dist
from morph_dist.bench import faults
from morph_dist.cluster import census
from morph_dist.core.run import Run
from morph_dist.replay.strips import Gate
from tests.parts import train_small


@pytest.mark.namespaces
@pytest.mark.parametrize(
    ("layout", "kinds"),
    [
        ("shards", ["cut-link", "full-disk", "corrupt-checkpoint"]),
        pytest.param("reverb", ["kill-replay"], marks=pytest.mark.reverb),
    ],
)
def test_the_short_form(tmp_path, layout, kinds):
    result = morph_dist.bench(
        "faults", out=tmp_path, count=len(kinds), kinds=kinds, layouts=[layout]
    )
    assert result["problems"] == []
    assert {row["fault"] for row in result["table"]} == set(kinds)
    records = json.loads((tmp_path / "faults.json").read_text())
    assert all(record["victims"] or record["fault"] == "full-disk" for record in records)
    assert (tmp_path / "faults.png").stat().st_size


def test_the_seed_fixes_the_faults_and_every_kind_comes_in_every_layout():
    dealt, again, other = (faults.deal(s, 100, faults.KINDS, faults.LAYOUTS) for s in (0, 0, 1))
    assert dealt == again != other
    counts = Counter((layout, fault) for layout in dealt for fault in dealt[layout])
    assert (len(counts), counts.total(), set(counts.values())) == (33, 100, {3, 4})


@pytest.mark.parametrize("flaw", [{"recovery_s": 30.1}, {"lost_s": 6.1}, {"problems": ["hung"]}])
def test_a_late_or_wrong_recovery_fails(flaw):
    record = {"layout": "local", "fault": "kill-actor", "problems": []}
    record |= {"recovery_s": 29.9, "lost_s": 5.9, "interval_s": 6}
    assert faults.summary([record])["ok"] and not faults.summary([record, record | flaw])["ok"]


def test_the_census_finds_a_chunk_that_is_stored_twice(tmp_path, lift_run, monkeypatch):
    steps = census.stored_steps(Run(lift_run))
    assert len(steps) == morph_dist.status(lift_run)["replay_steps"] and not census.repeats(steps)
    monkeypatch.setattr(Gate, "admit", lambda *_: None)
    monkeypatch.setattr(
        "morph_dist.actors.actor.episode_seed", lambda *path: hash(path[3:]) % 2**50
    )
    train_small("tests.toys:Reach", tmp_path, steps=500, actors=2)
    assert census.repeats(census.stored_steps(Run(tmp_path))) > 0
