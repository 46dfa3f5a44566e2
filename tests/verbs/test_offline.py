import json
import shutil

import imageio.v2 as imageio
import numpy as np
import pytest
from scipy import stats

import morph_dist
from morph_dist import MorphError
from morph_dist.cli.main import main
from morph_dist.control import episodes
from morph_dist.core import files
from morph_dist.core.run import Run
from tests.parts import forge


@pytest.fixture
def waves_of_three(monkeypatch):
    monkeypatch.setattr(episodes, "MOST_WORLDS", 3)


def test_each_recorded_episode_replays_exactly(drift_run, tmp_path, waves_of_three):
    counted = morph_dist.evaluate(drift_run, episodes=7, record=tmp_path)
    assert counted == morph_dist.evaluate(drift_run, episodes=7) | {"record": str(tmp_path)}
    replays = [morph_dist.replay(drift_run, recording=path) for path in sorted(tmp_path.iterdir())]
    assert [each["ok"] for each in replays] == [True] * 7
    assert len({each["decisions"] for each in replays}) > 1
    assert np.mean([each["return"] for each in replays]) == counted["mean_return"]
    with pytest.raises(MorphError, match="new or empty folder"):
        morph_dist.evaluate(drift_run, record=tmp_path)


def test_a_changed_world_is_caught_and_not_filmed(drift_run, tmp_path, monkeypatch, capfd):
    morph_dist.evaluate(drift_run, episodes=1, record=tmp_path)
    monkeypatch.setenv("DRIFT_GAIN", "0.3000001")
    flags = ["--recording", tmp_path / "000000.npz", "--video", tmp_path / "a.gif", "--size", 32]
    with pytest.raises(SystemExit, match="1"):
        main(["replay", *map(str, [drift_run, *flags])])
    assert "At decision 0, utility differs from the record" in capfd.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["000000.npz"]


def test_a_recording_of_eyes_outlives_its_release(lift_copy, tmp_path):
    morph_dist.evaluate(lift_copy, episodes=2, release=0, split="held-out", record=tmp_path / "r")
    path, run = tmp_path / "r" / "000001.npz", Run(lift_copy)
    first = morph_dist.replay(lift_copy, tmp_path / "own.gif", recording=path, size=32)
    other = run.checkpoints.latest().weights
    run.releases.add(other, run.releases.load(0).encoder, run.releases.load(0).record)
    files.remove(run.releases.path(0))
    second = morph_dist.replay(lift_copy, tmp_path / "other.gif", recording=path, size=32)
    assert first["ok"] and second == first | {"video": str(tmp_path / "other.gif")}
    own, bare = (imageio.mimread(each["video"])[0].shape[1] for each in (first, second))
    assert own == bare + 32

    forge(path, lambda rows: np.put(rows["image_checksum"], 3, 0))
    assert "decision 3, the images" in morph_dist.replay(lift_copy, recording=path)["problems"][0]
    forge(path, lambda rows: np.put(rows["command"], 0, 0.9))
    assert not morph_dist.replay(lift_copy, recording=path)["ok"]


def test_a_bad_recording_is_refused(drift_run, lift_run, tmp_path):
    morph_dist.evaluate(drift_run, episodes=3, record=tmp_path)
    sound, newer, damaged = sorted(tmp_path.iterdir())
    np.savez(newer, about=json.dumps({"format": 2}))
    data = bytearray(damaged.read_bytes())
    data[len(data) // 2] ^= 1
    damaged.write_bytes(data)
    np.savez(tmp_path / "pickled.npz", about=np.array({}, object))
    for run, path, cause in [
        (drift_run, newer, "has format 2"),
        (drift_run, damaged, "CRC"),
        (drift_run, tmp_path / "pickled.npz", "allow_pickle=False"),
        (drift_run, drift_run / "run.json", "not a zip"),
        (drift_run, tmp_path, "eval --record"),
        (lift_run, sound, "whose body is not this run's"),
    ]:
        with pytest.raises(MorphError, match=cause):
            morph_dist.replay(run, recording=path)
    with pytest.raises(MorphError, match="fixes its episode"):
        morph_dist.replay(drift_run, recording=sound, episode=2)
    with pytest.raises(MorphError, match="Give --video"):
        morph_dist.replay(drift_run)


def test_a_comparison_pairs_the_episodes_of_eval(drift_run, tmp_path, waves_of_three):
    video = tmp_path / "both.gif"
    result = morph_dist.compare(f"{drift_run}:0", drift_run, video, episodes=7, episode=4, size=192)
    for row, release in zip(result["table"], (0, None), strict=True):
        counted = morph_dist.evaluate(drift_run, episodes=7, release=release)
        assert (row["release"], row["mean_return"]) == (counted["release"], counted["mean_return"])
    paired = stats.ttest_rel(*result["returns"][::-1])
    assert result["return_gain_interval"] == pytest.approx(list(paired.confidence_interval()))
    assert result["second_better"] + result["first_better"] == 7

    morph_dist.evaluate(drift_run, episodes=7, record=tmp_path / "r")
    length = len(np.load(tmp_path / "r" / "000004.npz")["decisions"])
    frames = imageio.mimread(video)
    assert len(frames) == length and frames[0].shape[:2] == (224, 384)
    assert frames[-1][-1, [0, -1], 0].tolist() == [20 * length] * 2


def test_a_release_gains_nothing_on_itself(drift_run, lift_run, tmp_path, capfd):
    twin = shutil.copytree(drift_run, tmp_path / "odd:1")
    main(["compare", str(drift_run), str(twin), "--episodes", "3", "--json"])
    assert json.loads(capfd.readouterr().out)["return_gain_interval"] == [0, 0]
    main(["compare", str(drift_run), f"{twin}:0", "--episodes", "1"])
    assert "mean_return" in capfd.readouterr().out
    with pytest.raises(MorphError, match="cannot be paired"):
        morph_dist.compare(drift_run, lift_run)
    with pytest.raises(MorphError, match="no release 99"):
        morph_dist.compare(drift_run, f"{drift_run}:99")
