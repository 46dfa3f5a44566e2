"""What the owner is asked to do, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from morph_dist.core.journal import Change
from morph_dist.core.settings import EncoderSettings
from morph_dist.perception.solids.dossier import Dossier
from morph_dist.perception.solids.inquiry import Sighting


@dataclass(frozen=True)
class Admit:
    sightings: Sequence[Sighting]


@dataclass(frozen=True)
class Inspect:
    """Look for a sustained failure among the identities from `first_recent` on."""

    first_recent: int
    settings: EncoderSettings


@dataclass(frozen=True)
class Refresh:
    """Backfill a `share` of the identities from `start` on."""

    share: float
    start: int


Chore = Admit | Inspect | Refresh


@dataclass(frozen=True)
class Report:
    changes: Sequence[Change]
    """For the journal."""
    dossier: Dossier | None = None
    resume_at: int | None = None
    """Where a backfill that is not finished goes on."""
