import numpy as np
import pytest

from morph_dist import MorphError
from morph_dist.core.presets import apply_preset, apply_presets, nearest_setting, override, shipped
from morph_dist.core.run import plain
from morph_dist.core.settings import Settings, check, leaves
from tests.parts import ROOT

CLEAN = """learner:
  learning_rate: 0.0003
planner:
  cautious: false
replay:
  warmup_steps: 10000
"""


def load(tmp_path, data):
    path = tmp_path / "preset.yaml"
    path.write_bytes(data)
    return apply_preset(Settings(), path)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        (CLEAN + "  address:\n").encode(),
        CLEAN.upper().encode(),
        CLEAN.replace("0.0003", "3e-4").replace("10000", "1e4").replace("false", "No").encode(),
        b"learner.learning-rate: 3E-4\nplanner.cautious: no\nreplay.warmup_steps: 10_000\nactor:\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    settings = load(tmp_path, data)
    assert settings.learner.learning_rate == 3e-4
    assert settings.planner.cautious is False
    assert settings.replay.warmup_steps == 10_000
    assert type(settings.replay.warmup_steps) is int
    assert settings.replay.address is None
    assert settings.actor == Settings().actor


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"learner:\n  batchsize: 3\n", "Did you mean 'learner.batch_size'"),
        (b"learner:\n  batch_size: 3.5\n", "whole number"),
        (b"learner:\n  batch_size: .inf\n", "Give a number"),
        (b"learner:\n  batch_size: [1, 2]\n", "Give one"),
        (b"learner:\n  device: tpu\n", "cpu, cuda"),
        (b"learner: 3\n", "pairs"),
        (b"- a\n", "pairs"),
        (b"a: [\n", "line 2"),
        (b"\x80\x81", "Save it as UTF-8"),
        (b"learner:\n  threads: 2\nlearner:\n  cpus: 1\n", "'learner' is given again on line 3"),
        (b"learner.threads: 2\nLearner:\n  threads: 1\n", "learner.threads is given twice"),
        (b"#" * 200_000, "100,000 bytes"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, cause):
    with pytest.raises(MorphError, match=cause) as error:
        load(tmp_path, data)
    assert "preset.yaml" in str(error.value)


@pytest.mark.parametrize("value", [0, -1, "nan", "inf", 2])
def test_a_value_out_of_range_is_refused(value):
    with pytest.raises(MorphError, match=r"learner\.learning_rate is"):
        check(override(Settings(), {"learner.learning_rate": value}))


def test_settings_survive_being_stored():
    changes = {"network.time_scales": [2, 5, 9], "learner.pessimism": 0.5, "seed": 2**32 - 1}
    settings = override(Settings(), changes)
    assert override(Settings(), plain(settings)) == settings


@pytest.mark.parametrize(
    ("changes", "meant"),
    [
        ({"lerner": {"batch_size": 3}}, "learner.batch_size"),
        ({"batch-size": 3}, "learner.batch_size"),
        ({"actor": {"warmup_steps": 3}}, "replay.warmup_steps"),
        ({"actors": {"worlds": 3}}, "actor.worlds"),
        ({"reviewer.cpu": 3}, "reviewer.cpus"),
        ({"sead": 3}, "seed"),
    ],
)
def test_a_misspelt_setting_gets_the_nearest_name(changes, meant):
    with pytest.raises(MorphError, match=f"Did you mean '{meant}'"):
        override(Settings(), changes)


def test_any_slip_of_one_letter_leads_back_to_its_setting():
    random = np.random.default_rng(0)
    for name, _, _ in leaves(Settings()):
        at = random.integers(len(name))
        slip = name[:at] + name[at] + name[at:]
        assert nearest_setting(slip) == name, slip


def test_every_shipped_preset_is_valid_and_changes_something():
    in_roles = [p for role in ("actors", "learner", "replay") for p in (ROOT / role).glob("*.yaml")]
    assert len(in_roles) >= 6
    assert {path.resolve() for path in in_roles} <= {path.resolve() for path in shipped().values()}
    for name in shipped():
        settings = apply_presets(Settings(), name)
        check(settings)
        assert settings != Settings()


def test_a_preset_is_found_by_name_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "actors" / "small").mkdir(parents=True)
    for name in ("actors/small", "Actors/Small.yaml"):
        assert apply_presets(Settings(), name).actor.worlds == 4
    (tmp_path / "actors" / "small.yaml").write_text("actor.worlds: 5")
    assert apply_presets(Settings(), "actors/small.yaml").actor.worlds == 5
    with pytest.raises(MorphError, match="Did you mean 'actors/small'"):
        apply_presets(Settings(), "actor/smal")
