"""Encounters, grouped by identity, as one web page or one picture."""

import base64
import html
import io
from collections.abc import Mapping
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from morph_dist.core import files
from morph_dist.core.errors import printable
from morph_dist.core.images import fitted, read_image

_THUMBNAIL = 72
_FRAMES = 3
_GAP = 12
_LINE = 20
_COLUMNS = 6
_MOST_ROWS = 500
_CARD = (_FRAMES * _THUMBNAIL + _GAP, _THUMBNAIL + _LINE + _GAP)
_GROUND = "#d8d8d8"
_STYLE = f"""
body {{ font: 14px system-ui, sans-serif; margin: 2em }}
section {{ display: flex; flex-wrap: wrap; gap: {_GAP}px }}
figure {{ margin: 0; width: {_FRAMES * _THUMBNAIL}px; overflow-wrap: anywhere }}
"""

Groups = dict[str, list[tuple[str, list[Path]]]]
"""Under each heading, the encounters' names and frames."""


def write_gallery(
    path: Path, identities: Mapping[str, int | None], frames: Mapping[str, list[Path]]
) -> None:
    groups: Groups = {}
    for name in sorted(identities, key=lambda n: (identities[n] is None, identities[n] or 0)):
        heading = "Unknown" if identities[name] is None else f"Identity {identities[name]}"
        groups.setdefault(heading, []).append((printable(name), frames[name]))
    with files.whole(path) as draft:
        if path.suffix.lower().startswith(".htm"):
            draft.write_text(_page(groups), "utf-8")
        else:
            _picture(groups).save(draft)


def _page(groups: Groups) -> str:
    lines = ['<!doctype html><html lang="en"><meta charset="utf-8"><title>Identities</title>']
    lines.append(f"<style>{_STYLE}</style><h1>Identities</h1>")
    for heading, encounters in groups.items():
        lines.append(f"<h2>{heading}</h2><section>")
        for name, frames in encounters:
            stream = io.BytesIO()
            _strip(frames).save(stream, "JPEG", quality=85)
            source = "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()
            caption = f"<figcaption>{html.escape(name)}</figcaption>"
            lines.append(f'<figure><img alt="" src="{source}">{caption}</figure>')
        lines.append("</section>")
    return "\n".join([*lines, "</html>\n"])


def _picture(groups: Groups) -> Image.Image:
    rows = [
        (heading, encounters[start : start + _COLUMNS])
        for heading, encounters in groups.items()
        for start in range(0, len(encounters), _COLUMNS)
    ]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [(f"{len(rows) - _MOST_ROWS:,} more rows fit only in .html", [])]
    width, height = _CARD
    margin = 110
    columns = max(len(encounters) for _, encounters in rows)
    picture = Image.new("RGB", (margin + columns * width, _GAP + len(rows) * height), "white")
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 13)
    for row, (heading, encounters) in enumerate(rows):
        top = _GAP + row * height
        ImageDraw.Draw(picture).text((_GAP, top + _THUMBNAIL / 2), heading, "black", font, "lm")
        for column, (name, frames) in enumerate(encounters):
            card = Image.new("RGB", (width - _GAP, height - _GAP), "white")
            card.paste(_strip(frames))
            ImageDraw.Draw(card).text((0, _THUMBNAIL + 2), name, "black", font)
            picture.paste(card, (margin + column * width, top))
    return picture


def _strip(frames: list[Path]) -> Image.Image:
    """The first frame, the middle one and the last."""
    strip = Image.new("RGB", (_FRAMES * _THUMBNAIL, _THUMBNAIL), "white")
    places = sorted({0, len(frames) // 2, len(frames) - 1}) if frames else []
    for slot, place in enumerate(places):
        image = fitted(read_image(frames[place], _THUMBNAIL), _THUMBNAIL)
        tile = Image.alpha_composite(Image.new("RGBA", image.size, _GROUND), image)
        strip.paste(tile, (slot * _THUMBNAIL, 0))
    return strip
