"""`audit`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.run import Run


def audit(run: str | Path) -> dict[str, Any]:
    """Check every stored file's checksum, and that tickets, splits and versions are in order.

    It changes nothing. What a damaged file would have shown is not checked.
    """
    from morph_dist.cluster import audit as checks
    from morph_dist.cluster.census import stored_steps

    folder = Run(run)
    if not (folder.folder / "run.json").is_file() or not folder.releases.kept():
        folder.manifest()
    unread: list[str] = []

    @contextlib.contextmanager
    def noting_damage() -> Iterator[None]:
        try:
            yield
        except MorphError as error:
            unread.append(str(error))

    changes, steps, sound = [], None, set()
    with noting_damage():
        # Replay is laid out by what this file says, so a damaged one is not acted on.
        files.read_record(folder.folder / "run.json")
        if checkpoint := folder.checkpoints.latest():
            steps, sound = stored_steps(folder, checkpoint), checkpoint.block_files
    checked, problems = checks.damaged_files(folder, sound)
    problems += checks.step_problems(steps) if steps is not None else ()
    with noting_damage():
        # A live run's journal only grows, so it is read after the releases that rest on it.
        records, changes = folder.releases.records(), folder.journal().read()
        problems += checks.journal_problems(changes)
        origin = folder.manifest().origin
        inherited = origin.encoder_versions if origin else 0
        problems += checks.version_problems(records, changes, steps, inherited)
        problems += checks.release_problems(records, changes)
    for message in unread:
        named = message.partition(" cannot be read")[0]
        if not any(problem.startswith(named) for problem in problems):
            problems.append(message)
    return {
        "run": str(folder.folder),
        "ok": not problems,
        "problems": problems,
        "files": checked,
        "journal_entries": len(changes),
        "replay_steps": 0 if steps is None else len(steps),
    }
