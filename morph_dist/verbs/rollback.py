"""`rollback`."""

import dataclasses
from pathlib import Path
from typing import Any

from morph_dist.core.errors import MorphError
from morph_dist.core.records import Weights
from morph_dist.core.releases import Releases, version_of
from morph_dist.core.reviews import Verdict
from morph_dist.core.run import Run, plain


def rollback(run: str | Path, release: int) -> dict[str, Any]:
    """Publish an earlier release's control and encoder again, as the latest release.

    Identities learned since stay, and their keys are mapped back. Training goes on from it.
    """
    folder = Run(run)
    folder.manifest()
    status = folder.status()
    if status.state in ("starting", "running"):
        raise MorphError(f"{folder.folder} is being trained. Stop it first, and then roll it back.")
    with folder.claimed():
        wanted = folder.releases.load(release)
        encoder = wanted.encoder and _with_later_versions(wanted.encoder, folder.releases)
        record = {name: value for name, value in wanted.record.items() if name != "sha256"} | {
            "kind": "rollback",
            "env_steps": status.env_steps,
            "updates": status.updates,
            "identities": status.identities,
            "journal_position": len(folder.journal().read()),
            "trial": None,
            "verdict": plain(Verdict(True, f"back to release {release}")),
        }
        number = folder.releases.add(wanted.weights, encoder, record)
        folder.add_review(record | {"release": number})
        folder.write_status(dataclasses.replace(status, encoder_version=version_of(encoder)))
    return {
        "run": str(folder.folder),
        "release": number,
        "restored": release,
        "encoder_version": version_of(encoder),
        "identities": status.identities,
    }


def _with_later_versions(encoder: Weights, releases: Releases) -> Weights:
    """The newest encoder's lineage has every version that the journal may mention."""
    from morph_dist.perception.solids.substrate import substrate_of

    records = releases.records()
    newest = max(records, key=lambda number: records[number]["encoder_version"])
    substrate = substrate_of(encoder)
    substrate.lineage.admit_later(substrate_of(releases.load(newest).encoder).lineage)
    return substrate.weights()
