"""Where the encoder's slow loop stands: memory reports, the learner trains, the reviewer tries."""

from morph_dist.core.protocols import State
from morph_dist.core.records import Weights
from morph_dist.core.settings import EncoderSettings
from morph_dist.memory.chores import Chore, Inspect, Refresh, Report
from morph_dist.perception.solids.dossier import Dossier, Study


class Plasticity:
    """One candidate at a time. One that is open when the run ends is trained again on resuming."""

    def __init__(self, settings: EncoderSettings, state: State | None = None) -> None:
        self._settings = settings
        self._counts = dict(state or {"first_recent": 0, "concluded_at": 0})
        """Numbers of identities: when the last dossier that led to a promotion
        was made, and when the last that has been dealt with was."""
        self._inspected_at = 0
        self._backfill_from: int | None = 0
        self._is_in_training = False
        self.dossier: Dossier | None = None
        self.candidate: Weights | None = None

    def chore(self, identities: int) -> Refresh | Inspect | None:
        """What memory should do when it has no sightings to admit."""
        if self._backfill_from is not None:
            return Refresh(self._settings.backfill, self._backfill_from)
        if self.dossier or identities < self._counts["concluded_at"] + self._settings.patience:
            return None
        self._inspected_at = identities
        return Inspect(self._counts["first_recent"], self._settings)

    def take(self, chore: Chore, report: Report) -> None:
        if isinstance(chore, Refresh):
            self._backfill_from = report.resume_at
        elif report.dossier:
            self.dossier = report.dossier
        elif isinstance(chore, Inspect):
            self._counts["concluded_at"] = self._inspected_at

    def study(self) -> Study | None:
        """What the learner has yet to be given."""
        if not self.dossier or self._is_in_training or self.candidate:
            return None
        self._is_in_training = True
        return self.dossier.study

    def train_again(self) -> None:
        """The learner has been lost, or may have missed the study."""
        self._is_in_training = False

    def close(self, is_promoted: bool) -> None:
        counts = self._counts
        counts["concluded_at"] = self._inspected_at
        if is_promoted:
            counts["first_recent"], self._backfill_from = self._inspected_at, 0
        self.dossier, self._is_in_training, self.candidate = None, False, None

    def state(self) -> State:
        return dict(self._counts)
