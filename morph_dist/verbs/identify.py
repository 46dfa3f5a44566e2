"""`identify`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morph_dist.core.errors import MorphError

if TYPE_CHECKING:
    import numpy as np

    from morph_dist.perception.photos.album import Album

REPORT_SUFFIXES = (".html", ".htm", ".png", ".jpg", ".jpeg")


def identify(
    folder: str | Path, *, memory: str | Path | None = None, report: str | Path | None = None
) -> dict[str, Any]:
    """Find which sub-folders of images show the same object. `memory` keeps the identities."""
    from morph_dist.perception.photos.album import Album
    from morph_dist.perception.photos.encounters import find_encounters, read_views

    memory = None if memory is None else Path(memory).expanduser()
    report = None if report is None else Path(report).expanduser()
    if report and (report.suffix.lower() not in REPORT_SUFFIXES or report.is_dir()):
        raise MorphError(f"{report} is not a report's name. End it in .html, .png or .jpg.")
    album = Album(memory) if memory else None
    paths = find_encounters(Path(folder).expanduser(), memory)
    views = [read_views(frames) for frames in paths.values()]
    identities, changes = _recognise(views, album)
    encounters = dict(zip(paths, identities, strict=True))
    if report:
        from morph_dist.display.gallery import write_gallery

        write_gallery(report, encounters, paths)
    return {
        "encounters": encounters,
        "identities": len(set(identities) - {None}),
        "unknown": identities.count(None),
        **changes,
    }


def _recognise(
    encounters: list["np.ndarray"], album: "Album | None"
) -> tuple[list[int | None], dict[str, Any]]:
    from morph_dist.control.threads import threads
    from morph_dist.perception.lineage import Lineage
    from morph_dist.perception.memory import Memory
    from morph_dist.perception.photos.recognition import recognise
    from morph_dist.perception.photos.senses import senses

    with threads(1), album.claimed() if album else contextlib.nullcontext() as journal:
        memory = Memory(Lineage(sum(senses().key_sizes)), journal.read() if journal else ())
        issued = memory.next_identity
        identities, entries = recognise(encounters, memory)
        if journal and entries:
            journal.append(entries)
    merged = [number for number in range(issued) if number not in memory.traces]
    return identities, {
        "new": memory.next_identity - issued,
        "remembered": len(memory),
        "merged": {str(number): memory.resolve(number) for number in merged},
    }
