import pytest

from morph_dist import MorphError
from morph_dist.core.presets import apply_preset, override
from morph_dist.core.run import plain
from morph_dist.core.settings import Settings, check
from tests.parts import ROOT

CLEAN = "learner:\n  learning_rate: 0.0003\n  compile: false\nreplay:\n  warmup_steps: 10000\n"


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
        CLEAN.upper().encode(),
        CLEAN.replace("0.0003", "3e-4").replace("10000", "1e4").replace("false", "No").encode(),
        b"learner.learning-rate: 3E-4\nlearner.compile: off\nreplay.warmup_steps: 10_000\nactor:\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    settings = load(tmp_path, data)
    assert settings.learner.learning_rate == 3e-4
    assert settings.learner.compile is False
    assert settings.replay.warmup_steps == 10_000
    assert type(settings.replay.warmup_steps) is int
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
        (b"\x80\x81", "preset.yaml"),
        (b"#" * 200_000, "100,000 bytes"),
    ],
    ids=range(10),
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


def test_every_shipped_preset_is_valid_and_changes_something():
    presets = [p for role in ("actors", "learner", "replay") for p in (ROOT / role).glob("*.yaml")]
    assert len(presets) >= 6
    for preset in presets:
        settings = apply_preset(Settings(), preset)
        check(settings)
        assert settings != Settings()
