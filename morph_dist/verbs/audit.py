"""`audit`."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from morph_dist.core import files, timing
from morph_dist.core.errors import MorphError
from morph_dist.core.recordings import Recording
from morph_dist.core.run import Run


def audit(run: str | Path, *, correct: bool = False) -> dict[str, Any]:
    """Check a run's checksums, tickets, splits and versions, or the timing of recordings.

    `run` may also be a recording, or a folder of them. It changes nothing: `correct` writes each
    sound recording's next version beside it, with all senses on the agent's clock.
    """
    path = Path(run).expanduser()
    is_run = (path / "run.json").exists()
    recordings = [path] if path.is_file() else [] if is_run else sorted(path.glob("[!.]*.npz"))
    if recordings:
        return _recordings(path, recordings, correct)
    if correct:
        raise MorphError("--correct is for the files of `morph eval --record`. Leave it out.")
    return _run(Run(path))


def _recordings(path: Path, paths: list[Path], correct: bool) -> dict[str, Any]:
    problems, table, written = [], [], []
    for each in paths:
        try:
            recording = Recording.read(each)
            timings, lag_ms = timing.sense_timings(recording), timing.actuator_lag_ms(recording)
            found = list(timing.problems(recording, timings, lag_ms))
        except MorphError as error:
            problems.append(str(error))
            continue
        problems += [f"{each}: {problem}" for problem in found]
        rows = [dataclasses.asdict(one) for one in timings]
        rows.append(dict.fromkeys(rows[0]) | {"sense": "actuators", "delay_ms": lag_ms})
        table += [{"recording": each.name} | row for row in rows]
        heir = each.with_suffix(f".v{recording.about.version + 1}.npz")
        if correct and not (found or recording.about.correction or heir.exists()):
            timing.on_one_clock(recording, timings).write(heir)
            written.append(str(heir))
    figures = {"files": len(paths), "corrected": written, "table": table}
    return {"run": str(path), "ok": not problems, "problems": problems} | figures


def _run(folder: Run) -> dict[str, Any]:
    """What a damaged file would have shown is not checked."""
    from morph_dist.cluster import audit as checks
    from morph_dist.cluster.census import stored_steps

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
