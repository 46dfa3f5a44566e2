import dataclasses
import json

import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.cli.main import main
from morph_dist.core import files
from morph_dist.core.journal import Entry, Trace
from morph_dist.core.run import Run
from morph_dist.core.seeds import Purpose, episode_seed
from tests.parts import fingerprint


def problems(run):
    result = morph_dist.audit(run)
    assert result["ok"] == (not result["problems"])
    return " ".join(result["problems"])


def entry(identity=0, tickets=((0, 0), (0, 1), (1, 2)), version=0):
    image, key = np.ones((3, 4, 24, 24), np.float16), np.ones((3, 144), np.float32)
    poses, evidence = np.tile(np.eye(4), (3, 1, 1)), np.array([0, 3, 3], np.float32)
    return Entry(identity, Trace(image, key, poses, evidence, np.array(tickets)), version)


def test_a_sound_run_passes_and_is_left_as_it_was(lift_run):
    before = fingerprint(lift_run)
    result = morph_dist.audit(lift_run)
    assert result["ok"] and result["replay_steps"] == morph_dist.status(lift_run)["replay_steps"]
    assert fingerprint(lift_run) == before


@pytest.mark.parametrize(("sound", "damaged"), [('"unit"', '"tnit"'), (": 41,", ": 40,")])
def test_a_damaged_spec_is_named_and_not_acted_on(lift_copy, sound, damaged):
    path = lift_copy / "run.json"
    path.write_text(path.read_text().replace(sound, damaged, 1))
    assert str(path) in problems(lift_copy)


def test_a_flipped_byte_is_found_wherever_it_is(lift_copy, capsys):
    Run(lift_copy).journal().append([entry()])
    random = np.random.default_rng(0)
    patterns = ["run.json", "reviews/*", "memory/*", "releases/0*/*", "checkpoints/*/*"]
    for path in sorted(path for pattern in patterns for path in lift_copy.glob(pattern)):
        sound = path.read_bytes()
        for place in (10, random.integers(len(sound)), len(sound) - 1):
            path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
            assert str(path) in problems(lift_copy)
        path.write_bytes(sound)
    assert not problems(lift_copy)
    path.write_bytes(sound[:-1])
    with pytest.raises(SystemExit, match="1"):
        main(["audit", str(lift_copy), "--json"])
    assert json.loads(capsys.readouterr().out)["ok"] is False


def test_a_release_with_a_flipped_byte_is_never_played(lift_copy):
    path = Run(lift_copy).releases.path(0) / "weights.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    with pytest.raises(MorphError, match="checksum"):
        morph_dist.evaluate(lift_copy, release=0)


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ([entry(tickets=((0, 0), (1, 1), (1, 2)))], "scored before it was frozen"),
        ([entry(tickets=((0, 0), (0, 2), (1, 2)))], "one moment settled two tickets"),
        ([entry(), entry(1)], "has the same view"),
        ([entry(version=3)], "encoder version 3, which no release has"),
    ],
)
def test_a_fault_in_the_journal_is_found(lift_copy, entries, problem):
    Run(lift_copy).journal().append(entries)
    assert problem in problems(lift_copy)


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("scored_tick", lambda row, other: row["frozen_tick"], "scored before it was frozen"),
        ("step", lambda row, other: other["step"], "counted twice"),
        ("split", lambda row, other: 1, "in two splits"),
        ("seed", lambda row, other: episode_seed(Purpose.REVIEW, 0, 0), "in two splits"),
        ("encoder_version", lambda row, other: 1, "no release has"),
    ],
)
def test_a_fault_in_replay_is_found(lift_copy, field, value, problem):
    path = min(lift_copy.glob("checkpoints/replay/*"))
    block = files.read_state(path)
    at, other = np.flatnonzero(block["priority"])[:2]
    block["rows"][field][at] = value(*block["rows"][[at, other]])
    files.write_state(path, block)
    assert problem in problems(lift_copy)


def test_a_release_whose_identities_are_gone_is_found(lift_copy):
    releases = Run(lift_copy).releases
    first = dataclasses.asdict(releases.load(0))
    releases.add(first["weights"], first["encoder"], first["record"] | {"journal_position": 900})
    assert "journal entries that are gone" in problems(lift_copy)


def test_a_folder_that_is_no_run_is_a_mistake(tmp_path):
    with pytest.raises(MorphError, match="not a MORPH run"):
        morph_dist.audit(tmp_path)
