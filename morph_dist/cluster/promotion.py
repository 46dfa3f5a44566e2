"""Turns the reviewer's findings into records and releases."""

from functools import partial

from morph_dist.cluster.outages import Disk
from morph_dist.core.records import Weights
from morph_dist.core.reviews import headline
from morph_dist.core.run import Run, Status, plain
from morph_dist.display.dashboard import Dashboard
from morph_dist.display.progress import Progress
from morph_dist.reviewer.reviewer import Finding

FILM_EVERY = 5
_PROVENANCE = ("env_steps", "updates", "trained_s", "encoder_version", "journal_position")


class Promotion:
    """A finding is the only way to a release, so without a reviewer there is none."""

    def __init__(self, run: Run, disk: Disk, dashboard: Dashboard, progress: Progress) -> None:
        self._run = run
        self._disk = disk
        self._dashboard = dashboard
        self._progress = progress
        self._reviews = run.review_count()
        self._last = run.review(self._reviews - 1) if self._reviews else {}
        self.best = run.releases.best()

    @property
    def wants_film(self) -> bool:
        return self._reviews % FILM_EVERY == 0

    def has_reviewed(self, status: Status) -> bool:
        return all(self._last.get(name) == getattr(status, name) for name in _PROVENANCE[:2])

    def take(self, finding: Finding, candidate: Weights, then: Status) -> None:
        review, releases = finding.review, self._run.releases
        record = {name: getattr(then, name) for name in _PROVENANCE} | plain(review)
        release = None
        if review.verdict.passed:
            release = self._disk.write(partial(releases.add, candidate, record))
            self._disk.write(releases.prune)
            if not self.best or review.evidence.rank > self.best.rank:
                self.best = review.evidence
        self._last = record | {"release": release}
        self._disk.write(partial(self._run.add_review, self._last))
        self._reviews += 1
        self._dashboard.add_review(review, finding.gif, then.env_steps)
        self._progress.say(headline(self._last))
