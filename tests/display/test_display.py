import io
import re

import imageio.v2 as imageio
import numpy as np
import pytest
from PIL import Image

import morph_dist
from morph_dist.display.dashboard import LAYOUT
from morph_dist.display.progress import Progress
from tests.parts import events, train_small


def test_every_chart_of_the_dashboard_has_data(lift_run):
    logged = events(lift_run)
    tags = logged.Tags()["scalars"]
    assert "custom_scalars__config__" in logged.Tags()["tensors"]
    # So short a run tries no candidate encoder.
    for group in LAYOUT.keys() - {"Encoder"}:
        for title, (pattern,) in LAYOUT[group].items():
            assert any(re.match(pattern, tag) for tag in tags), title
    assert (
        Image.open(io.BytesIO(logged.Images("review/episode")[-1].encoded_image_string)).n_frames
        > 1
    )


def test_rule_6_every_roles_waiting_is_reported(lift_run):
    logged = events(lift_run)
    for role in ("actor", "learner", "reviewer"):
        assert 0 < max(point.value for point in logged.Scalars(f"waiting/{role}")) <= 1


def test_curves_go_on_from_where_they_were(lift_copy):
    before = [(point.step, point.value) for point in events(lift_copy).Scalars("loss/critics")]
    status = train_small("lift", lift_copy, steps=900)
    after = [(point.step, point.value) for point in events(lift_copy).Scalars("loss/critics")]
    assert after[: len(before)] == before
    assert before[-1][0] < after[-1][0] == status["env_steps"]


@pytest.mark.parametrize(("name", "checkpoint"), [("a b.mp4", False), ("-c.GIF", True)])
def test_replay_shows_the_scene_both_eyes_and_the_target(lift_run, tmp_path, name, checkpoint):
    result = morph_dist.replay(lift_run, tmp_path / name, size=200, checkpoint=checkpoint)
    frames = imageio.mimread(tmp_path / name)
    assert len(frames) == result["decisions"]
    assert frames[0].shape[:2] == (192, 480)
    ring = np.linalg.norm(frames[0][:, 192:288, :3].astype(int) - [0, 255, 0], axis=2) < 120
    assert ring[:96].any() and ring[96:].any()
    chart = frames[len(frames) // 2][:, 288:, :3].astype(int)
    imagined = np.linalg.norm(chart[16:96] - [0, 255, 0], axis=2) < 120
    assert imagined[:, 98:].any() and not imagined[:, :92].any(), "it starts at the present"
    assert (chart[16:].min(2) > 200)[:, :92].any(), "what happened is drawn in white"
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_replay_plays_the_episode_that_eval_counts(lift_run, tmp_path):
    filmed = morph_dist.replay(lift_run, tmp_path / "a.gif", size=32, seed=3, split="held-out")
    counted = morph_dist.evaluate(lift_run, episodes=1, seed=3, split="held-out")
    assert filmed["return"] == counted["mean_return"]


def test_a_users_text_is_not_read_as_markup(capsys):
    Progress(quiet=False).say("runs/[bold]x[/red] :smile:")
    assert capsys.readouterr().err == "runs/[bold]x[/red] :smile:\n"


def test_a_task_that_cannot_be_filmed_still_trains_and_leaves_an_old_video_alone(tmp_path):
    assert train_small("tests.toys:Unfilmable", tmp_path / "run", steps=1)["state"] == "finished"
    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(morph_dist.MorphError, match="no display"):
        morph_dist.replay(tmp_path / "run", tmp_path / "a.mp4")
    assert (tmp_path / "a.mp4").read_text() == "old"
