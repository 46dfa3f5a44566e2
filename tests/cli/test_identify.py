import json
import os
import shutil

import filelock
import numpy as np
import pytest
from PIL import ExifTags, Image

import morph_dist
from benchmarks.photographs import photograph, thing
from morph_dist import MorphError
from morph_dist.cli.main import main
from morph_dist.core.images import image_paths, read_image
from morph_dist.perception.photos import album, encounters, recognition
from tests.parts import fingerprint


@pytest.fixture(scope="module")
def shots():
    """Eight frames of a box, and eight of a mug."""
    rng = np.random.default_rng(1)
    things = [thing(rng, kind) for kind in (0, 3)]
    return [[Image.fromarray(photograph(one, at / 6, rng)) for at in range(8)] for one in things]


def save(folder, frames, suffix=".png"):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, 8):
        frame.save(folder / f"{number}{suffix}")


@pytest.fixture
def photos(shots, tmp_path):
    box, mug = shots
    save(tmp_path / "photos" / "1", box[:4])
    save(tmp_path / "photos" / "2", mug[:4])
    save(tmp_path / "photos" / "10", [frame.resize((500, 500)) for frame in box[4:]], ".JPEG")
    return tmp_path / "photos"


def test_the_command_names_every_encounter_and_ignores_strays(photos, capfd):
    for stray in ("notes.txt", "1/.DS_Store", "1/._8.png", "2/Thumbs.db"):
        (photos / stray).write_text("not an image")
    for folder in ("empty", ".git", "__MACOSX"):
        (photos / folder).mkdir()
    save(photos / "blank", [Image.new("L", (1, 1)), Image.new("RGBA", (5000, 1))])
    main(["identify", str(photos), "--json"])
    result = json.loads(capfd.readouterr().out)
    assert result["encounters"] == {"1": 0, "2": 1, "10": 0, "blank": None, "empty": None}
    assert (result["identities"], result["unknown"]) == (2, 2)


def test_frames_come_in_natural_order(tmp_path):
    names = ["2.png", "10.PNG", "a2.jpg", "A10.jpeg", "b.png"]
    for name in names:
        (tmp_path / name).touch()
    assert [path.name for path in image_paths(tmp_path)] == names


def test_every_kind_of_png_gives_the_same_pixels(shots, tmp_path):
    grey = shots[0][0].convert("L")
    on_its_side = Image.Exif()
    on_its_side[ExifTags.Base.Orientation] = 6
    grey.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "exif.png", exif=on_its_side)
    Image.fromarray(np.array(grey, np.uint16) * 257).save(tmp_path / "deep.png")
    for mode in ("L", "LA", "P", "RGB", "RGBA"):
        grey.convert(mode).save(tmp_path / f"{mode}.png")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_image(path), grey.convert("RGBA"), path.name)


def test_a_large_jpeg_is_decoded_small(shots, tmp_path):
    shots[0][0].resize((1600, 1200)).save(tmp_path / "large.jpg")
    assert read_image(tmp_path / "large.jpg", 100).size == (200, 150)


def test_memory_keeps_numbers_and_does_not_grow_on_a_repeat(photos, shots, tmp_path):
    memory = photos / "memory"
    first = morph_dist.identify(photos, memory=memory)
    before = fingerprint(memory)
    assert morph_dist.identify(photos, memory=memory) == first | {"new": 0}
    assert fingerprint(memory) == before
    save(tmp_path / "later" / "mug", shots[1][4:])
    save(tmp_path / "later" / "resaved", shots[0][2:3], ".jpg")
    later = morph_dist.identify(tmp_path / "later", memory=memory)
    assert (later["encounters"], later["remembered"]) == ({"mug": 1, "resaved": 0}, 2)


@pytest.mark.parametrize("length", [0, 300])
def test_an_unreadable_image_is_named_and_nothing_is_stored(photos, tmp_path, length):
    os.truncate(photos / "2" / "9.png", length)
    with pytest.raises(MorphError, match=r"2/9\.png cannot be read"):
        morph_dist.identify(photos, memory=tmp_path / "memory")
    assert not (tmp_path / "memory").exists()


def test_mistaken_folders_and_names_are_refused(photos, tmp_path):
    before = fingerprint(tmp_path)
    for folder, options, message in [
        (tmp_path / "absent", {}, "is not a folder"),
        (photos / "1", {}, "has images, but none directly inside a sub-folder"),
        (tmp_path, {}, "has no PNG or JPEG images"),
        (photos, {"memory": photos / "1"}, "is not a memory"),
        (photos, {"memory": photos / "1" / "8.png"}, "is not a memory"),
        (photos, {"report": tmp_path / "report.doc"}, "is not a report's name"),
    ]:
        with pytest.raises(MorphError, match=message):
            morph_dist.identify(folder, **options)
    assert fingerprint(tmp_path) == before


@pytest.mark.parametrize(
    ("module", "limit", "things"),
    [
        (encounters, "MOST_ENCOUNTERS", "sub-folders"),
        (encounters, "MOST_IMAGES", "images"),
        (recognition, "MOST_STORED_VIEWS", "views"),
    ],
)
def test_limits_are_refused(photos, monkeypatch, module, limit, things):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(MorphError, match=f"more than 2 {things}"):
        morph_dist.identify(photos)


def test_a_memory_that_is_busy_damaged_or_newer_is_refused(photos, tmp_path, monkeypatch):
    memory = tmp_path / "memory"
    morph_dist.identify(photos, memory=memory)
    monkeypatch.setattr(album, "PATIENCE_S", 0)
    with filelock.FileLock(memory / ".lock"), pytest.raises(MorphError, match="in use"):
        morph_dist.identify(photos, memory=memory)
    os.truncate(memory / "journal" / "000000.npz", 1000)
    with pytest.raises(MorphError, match=r"000000\.npz cannot be read"):
        morph_dist.identify(photos, memory=memory)
    (memory / "identities.json").write_text('{"morph_identities_format": 99}')
    with pytest.raises(MorphError, match="has format 99"):
        morph_dist.identify(photos, memory=memory)


def test_names_stay_text_in_reports_and_on_the_terminal(photos, tmp_path, capfd):
    shutil.move(photos / "2", photos / "<b>é\x1b $x^")
    main(["identify", str(photos), "--report", str(tmp_path / "gallery.html")])
    assert "      1  <b>é\\x1b $x^\n" in capfd.readouterr().out
    page = (tmp_path / "gallery.html").read_text("utf-8")
    box, mug = page.split("<h2>")[1:]
    assert (box.count("<img"), mug.count("<img")) == (2, 1)
    assert "&lt;b&gt;é\\x1b $x^" in mug
    morph_dist.identify(photos, report=tmp_path / "gallery.png")
    with Image.open(tmp_path / "gallery.png") as picture:
        assert np.ptp(np.array(picture, int), axis=2).max() > 30
