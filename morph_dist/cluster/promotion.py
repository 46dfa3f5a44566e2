"""Turns the reviewer's findings into records and releases."""

from functools import partial
from typing import Any

from morph_dist.cluster.outages import Disk
from morph_dist.core.records import Weights
from morph_dist.core.releases import Release, version_of
from morph_dist.core.reviews import headline
from morph_dist.core.run import Run, Status, plain
from morph_dist.display.dashboard import Dashboard
from morph_dist.display.progress import Progress
from morph_dist.reviewer.reviewer import Finding

FILM_EVERY = 5
_PROVENANCE = ("env_steps", "updates", "trained_s", "identities", "journal_position")


class Promotion:
    """A finding is the only way to a release, so without a reviewer there is none."""

    def __init__(self, run: Run, disk: Disk, dashboard: Dashboard, progress: Progress) -> None:
        self._run = run
        self._disk = disk
        self._dashboard = dashboard
        self._progress = progress
        self._reviews = run.review_count()
        self._last: dict[str, Any] = next(
            (record for record in run.newest_reviews() if record["kind"] != "encoder"), {}
        )
        self.best = run.releases.best()
        self.latest = run.releases.load(None) if run.releases.kept() else None

    @property
    def wants_film(self) -> bool:
        return self._reviews % FILM_EVERY == 0

    def has_reviewed(self, status: Status) -> bool:
        return all(self._last.get(name) == getattr(status, name) for name in _PROVENANCE[:2])

    def take(self, finding: Finding, weights: Weights, encoder: Weights, then: Status) -> None:
        """Release `weights` and `encoder` together, if the finding passes them."""
        review, releases = finding.review, self._run.releases
        record: dict[str, Any] = {"kind": "encoder" if review.trial else "control"}
        record |= {name: getattr(then, name) for name in _PROVENANCE} | plain(review)
        record |= {"encoder_version": version_of(encoder)}
        number = None
        if review.verdict.passed:
            weights = weights | finding.calibration
            number = self._disk.write(partial(releases.add, weights, encoder, record))
            self.latest = Release(number, weights, encoder, record)
            self._disk.write(releases.prune)
            if not self.best or review.evidence.rank > self.best.rank:
                self.best = review.evidence
        record = record | {"release": number}
        self._disk.write(partial(self._run.add_review, record))
        if review.trial:
            self._dashboard.add_trial(review.trial, review.verdict, then.env_steps)
        else:
            self._last = record
            self._reviews += 1
            self._dashboard.add_review(review, finding.gif, then.env_steps)
        self._progress.say(headline(record))
