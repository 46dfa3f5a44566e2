"""Inflicts the faults of a plan, inside the sandbox, and records what each did."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from morph_dist.bench.sandbox import ADDRESS, WORKER, Disk, Hang, TwoNodes
from morph_dist.bench.subject import Subject
from morph_dist.cluster import census
from morph_dist.cluster.needs import LEARNER, REPLAY, kind
from morph_dist.core import files
from morph_dist.core.checkpoints import COPIES
from morph_dist.core.run import Status

FULL_S = 2.0


class Ordeal:
    """One run, which goes through all the faults of its layout."""

    def __init__(
        self, subject: Subject, disk: Disk, nodes: TwoNodes | None, random: np.random.Generator
    ) -> None:
        self._subject = subject
        self._disk = disk
        self._nodes = nodes
        self._random = random

    def undergo(self, fault: str) -> dict[str, Any]:
        subject = self._subject
        interval_s = 60 * self._prepare(fault)
        time.sleep(self._random.uniform(0, interval_s))
        before = subject.wait("a status", lambda status: True)
        struck = time.time()
        victims, clue = self._strike(fault, before)
        since = time.time() if fault == "full-disk" else struck
        after = subject.await_training(before, victims)
        record: dict[str, Any] = {"victims": victims, "recovery_s": time.time() - since}
        problems = []
        record["lost_s"] = 0.0
        if {LEARNER, REPLAY} & set(map(kind, victims)):
            restored = after.restored_checkpoint
            saved_at = 0.0 if restored is None else subject.saved_at[restored]
            record["lost_s"] = max(0.0, struck - saved_at)
        record["interval_s"] = interval_s
        news = [line for line in after.incidents if line not in before.incidents]
        problems += [f"no incident names {n}" for n in clue if not any(n in line for line in news)]
        if self._nodes and fault == "cut-link":
            self._nodes.set_link(is_up=True)
        problems += self.survivors()
        if self._nodes and fault == "cut-link":
            self._nodes.kill_worker()
        subject.wait("a checkpoint", lambda status: status.checkpoint != after.checkpoint)
        record["identities"] = subject.most_identities
        return record | {"problems": problems + self.audit()}

    def survivors(self) -> list[str]:
        return [f"a process lives on: {process}" for process in self._subject.survivors()]

    def audit(self) -> list[str]:
        problems = [f"release {number} is lost" for number in self._subject.lost_releases()]
        if lost := self._subject.lost_identities():
            problems.append(f"{lost} identities are lost")
        steps = census.stored_steps(self._subject.run)
        if steps is None or not len(steps):
            problems.append("replay is empty")
        elif repeats := census.repeats(steps):
            problems.append(f"{repeats} steps are stored twice")
        return problems

    def _prepare(self, fault: str) -> float:
        """Wait until the fault would hurt. Gives the checkpoint interval in minutes."""
        subject = self._subject
        status = subject.wait("training", lambda s: s.updates and s.checkpoint is not None)
        if self._nodes and fault in ("lose-node", "cut-link"):
            self._nodes.ensure_worker()
            while not _on_worker(status):
                subject.end(signal.SIGTERM)
                subject.start()
                status = subject.wait("a new start", lambda s, old=status: s.roles != old.roles)  # type: ignore[misc]
            subject.wait("a checkpoint", lambda now: now.checkpoint != status.checkpoint)
        releases = subject.run.releases
        if not releases.pinned() and len(releases.kept()) > 2:
            releases.pin(releases.kept()[-1])
        return subject.run.manifest().settings.checkpoint_minutes

    def _strike(self, fault: str, status: Status) -> tuple[list[str], list[str]]:
        """Gives the roles that must be replaced, and the words that incidents must contain."""
        verb, _, target = fault.partition("-")
        if target in ("driver", "checkpoint"):
            self._subject.end(signal.SIGKILL)
            clue = [self._damage(verb)] if target == "checkpoint" else []
            self._subject.start()
            return list(status.roles), clue
        if target == "disk":
            self._fill_disk()
            return [], ["is full"]
        if self._nodes and target in ("node", "link"):
            if target == "node":
                self._nodes.kill_worker()
            else:
                self._nodes.set_link(is_up=False)
            return _on_worker(status), _on_worker(status)
        role = str(self._random.choice([role for role in status.roles if kind(role) == target]))
        os.kill(status.roles[role]["pid"], signal.SIGSTOP if verb == "freeze" else signal.SIGKILL)
        return [role], [role]

    def _damage(self, verb: str) -> str:
        """Half the time the newest checkpoint's state, and otherwise a block of its replay."""
        run = self._subject.run
        checkpoint = run.checkpoints.latest()
        assert checkpoint
        folder = run.folder / "checkpoints"
        blocks = [file for names in checkpoint.blocks.values() for file in names.values()]
        path = folder / f"{checkpoint.number:06d}" / COPIES[0]
        if self._random.random() < 0.5:
            path = folder / "replay" / str(self._random.choice(blocks))
        data = np.fromfile(path, np.uint8)
        place = int(len(data) * self._random.uniform(0.1, 0.9))
        data[place : place + 256] ^= 0xFF
        data[: place if verb == "truncate" else None].tofile(path)
        return str(path)

    def _fill_disk(self) -> None:
        """Until the run has stood still for a while, which its status file's age shows."""
        path = self._subject.run.folder / "status.json"

        def has_stalled(status: Status) -> bool:
            self._disk.fill()
            return time.time() - path.stat().st_mtime > 1 + FULL_S

        self._subject.wait("the run to meet the full disk", has_stalled)
        self._disk.make_room()


def _on_worker(status: Status) -> list[str]:
    return [role for role, place in status.roles.items() if place["host"] == WORKER]


def _records(plan: dict[str, Any], scratch: Path) -> Iterator[dict[str, Any]]:
    out, disk = Path(plan["out"]), Disk(scratch / "disk")
    random = np.random.default_rng(plan["seed"])
    for layout, stage in plan["layouts"].items():
        record: dict[str, Any] = {"layout": layout, "fault": "the start"}
        try:
            nodes = TwoNodes(out / "ray") if stage["nodes"] == 2 else None
            flags = [*stage["flags"], *(["--address", ADDRESS] if nodes else [])]
            subject = Subject(scratch / "disk" / layout, flags, out / f"{layout}.log")
            ordeal = Ordeal(subject, disk, nodes, random)
            if nodes:
                nodes.ensure_worker()
            subject.start()
            for number, fault in enumerate(stage["faults"], 1):
                record = {"layout": layout, "fault": fault}
                record |= ordeal.undergo(fault)
                if number == len(stage["faults"]):
                    subject.end(signal.SIGTERM)
                    record["problems"] += ordeal.survivors()
                yield record
        except Hang as hang:
            yield record | {"problems": [f"{hang}; see {out / layout}.log"]}
            return
        if nodes:
            nodes.close()


def main(scratch: Path) -> None:
    records = []
    for record in _records(files.read_json(scratch / "plan.json"), scratch):
        records.append(record)
        outcome = "; ".join(record["problems"]) or f"going again in {record['recovery_s']:.1f} s"
        print(f"{len(records)}. {record['layout']}, {record['fault']}: {outcome}", file=sys.stderr)
    files.write_json(scratch / "records.json", records)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
