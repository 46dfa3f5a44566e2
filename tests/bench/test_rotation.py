import json
import math

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

import morph_dist
from morph_dist import MorphError
from morph_dist.bench.rotation import experiment, measures
from morph_dist.bench.rotation.episodes import of_families, render
from morph_dist.bench.rotation.model import ENCODERS, PRODUCT, Model
from morph_dist.bench.rotation.shapes import FAMILIAR
from morph_dist.bench.rotation.silhouettes import read_silhouettes
from morph_dist.bench.rotation.training import train
from morph_dist.control.threads import threads


@pytest.fixture(scope="module")
def episodes():
    return of_families(FAMILIAR, 150, np.random.default_rng(7))


def boot(size=(200, 160), scale=10, corner=(20, 30)):
    image = Image.new("L", size)
    pen = ImageDraw.Draw(image)
    for width, top in ((4, 0), (9, 8)):
        x, y = corner
        pen.rectangle((x, y + scale * top, x + scale * width - 1, y + scale * 12 - 1), fill=255)
    return image


def test_the_bench_reports_a_run_too_short_for_its_gates(tmp_path, monkeypatch):
    for name, value in {"UPDATES": 2, "TRAINING_SHAPES": 30, "TEST_SHAPES": 15}.items():
        monkeypatch.setattr(experiment, name, value)
    boot().save(tmp_path / "boot.png")
    out = tmp_path / "out"
    result = morph_dist.bench("rotation", out=out, seed=3, count=2, shapes=tmp_path)
    assert result["ok"] is False and "seed 4: familiar prediction_mse" in str(result["missed"])
    assert [(row["model"], row["seed"]) for row in result["table"]] == [
        (name, seed) for name in ("morph", "dense", "hae") for seed in (3, 4)
    ]
    assert 0 < result["outside"]["pose_ratio"] < 0.05 and result["outside"]["prediction_mse"] > 0
    assert "our own rendering" in result["shapes"]
    assert json.loads((out / "rotation.json").read_text())["table"] == result["table"]
    assert (out / "rotation.png").stat().st_size


@threads(1)
def test_training_sharpens_unseen_shapes_and_keeps_the_pose(episodes):
    training, unseen = episodes.pick(slice(120)), episodes.pick(slice(120, None))
    before = measures.prediction(train(PRODUCT, training, 0, 0), unseen)
    after = measures.prediction(train(PRODUCT, training, 60, 0), unseen)
    assert after["prediction_mse"] < 0.7 * before["prediction_mse"]
    assert after["pose_ratio"] < 0.05


@pytest.mark.parametrize("name", ENCODERS)
def test_every_model_has_64_values_and_sees_only_the_first_view(name, episodes):
    model = Model(ENCODERS[name](episodes))
    some = episodes.pick(slice(4))
    hidden = some._replace(views=some.views * torch.tensor([1, 0, 0, 0, 0])[:, None, None, None])
    assert model.roll(some).shape == (4, 5, 64)
    assert torch.equal(model.roll(some), model.roll(hidden))


def test_wrong_turns_are_caught_in_the_pose_and_in_the_image(episodes):
    model = train(PRODUCT, episodes, 0, 0)
    wrong = episodes._replace(turns_rad=-episodes.turns_rad)
    assert measures.prediction(model, wrong)["pose_ratio"] > 0.5
    assert measures.pose_error_in_image(model, wrong)["pose_error_share"] > 0.5
    assert measures.pose_error_in_image(model, episodes)["pose_error_share"] < 0.01


def test_the_pose_ratio_by_hand_counts_only_objects_that_change():
    views = torch.tensor([[0.0, 1], [1, 1]])[..., None, None, None]
    encoded = torch.tensor([[2.0, -2], [5, 5]])[..., None]
    poses = measures.Routes(encoded + torch.tensor([[0, 0.5], [0, 9]])[..., None], encoded)
    assert measures.pose_ratio(poses, views) == pytest.approx(0.25)
    assert measures.pose_ratio(poses, torch.ones_like(views)) is None


def test_background_pixels_do_not_dilute_the_error():
    truth = torch.tensor([[[1.0, 1, 0, 0]]])
    assert measures.foreground_mse(truth / 2, truth, truth > 0) == 0.25


@pytest.mark.parametrize("figure", [0.0021, math.nan])
def test_one_bad_seed_misses_the_gate(figure):
    def run(mse):
        familiar = {"pose_ratio": 0.05, "prediction_mse": mse}
        return {"familiar": familiar, "withheld": {"prediction_mse": 0.015}}

    assert not experiment.missed_gates([run(0.002)], 0)
    (missed,) = experiment.missed_gates([run(0.0001), run(figure)], 0)
    assert missed.startswith("seed 1")


def test_silhouettes_agree_whatever_their_size_polarity_position_and_format(tmp_path):
    cut_out = Image.new("RGBA", boot().size)
    cut_out.putalpha(boot())
    variants = {
        "1.png": boot(),
        "2.JPG": ImageOps.invert(boot((900, 700), 40, (500, 10))),
        "3.gif": boot((60, 70), 4, (0, 22)),
        "4.bmp": ImageOps.invert(boot()).convert("1"),
        "5.png": cut_out,
        "6.png": ImageOps.colorize(boot(), "green", "red"),
    }
    for name, image in variants.items():
        image.save(tmp_path / name)
    (tmp_path / "notes.txt").write_text("stray")
    views = np.array([render(canvas, 0) / 255 for canvas in read_silhouettes(tmp_path)])
    assert len(views) == len(variants) and 100 < views[0].sum() < 300
    assert np.abs(views - views[0]).max() < 0.3


@pytest.mark.parametrize("fault", ["broken.png", "blank.png", "holds no", "not a folder"])
def test_bad_silhouettes_are_named_before_any_training(tmp_path, monkeypatch, fault):
    monkeypatch.delattr(experiment, "train")
    if fault == "broken.png":
        (tmp_path / fault).write_bytes(b"not an image")
    if fault == "blank.png":
        Image.new("L", (8, 8), 200).save(tmp_path / fault)
    shapes = tmp_path / "absent" if fault == "not a folder" else tmp_path
    with pytest.raises(MorphError, match=fault):
        morph_dist.bench("rotation", out=tmp_path / "out", shapes=shapes)
