"""Other ways to keep identities, on the very encounters that the product had."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.cluster.hierarchy import fclusterdata
from torch import Tensor, nn
from torch.nn import functional

from morph_dist.bench.identity.stream import Appearance, Verdict, score
from morph_dist.core.journal import Entry
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids.proposals import propose
from morph_dist.perception.solids.shapes import Shape, Shapes, views_of
from morph_dist.perception.solids.substrate import Substrate

VIGILANCES = (0.9, 0.95, 0.98)
RETRAIN_EVERY = 25
CLUSTER_ROUNDS = 4
TEMPERATURE = 0.05
UPDATES = 100


def prototypes(appearances: Sequence[Appearance]) -> list[Verdict]:
    """The nearest mean key. With no vigilance it cannot tell that a thing is new, so it is told."""
    sums: dict[int, np.ndarray] = {}
    verdicts = []
    for number, trace, _ in appearances:
        key = trace.key.sum(0)
        if number in sums:
            number = max(sums, key=lambda each: key @ sums[each] / np.linalg.norm(sums[each]))
        sums[number] = sums.get(number, 0) + key
        verdicts.append(Verdict(number))
    return verdicts


def without_escrow(substrate: Substrate, appearances: Sequence[Appearance]) -> list[Verdict]:
    """The best fit that passes vigilance is believed, at the best vigilance in hindsight."""

    def errors(verdicts: list[Verdict]) -> float:
        figures = score(appearances, verdicts)
        return figures["false_merges"] - figures["reidentification"]

    return min((_believe_fits(substrate, appearances, each) for each in VIGILANCES), key=errors)


def softmax(appearances: Sequence[Appearance]) -> list[Verdict]:
    """A classifier that is retrained now and then on true labels, and is told what is new."""
    classes: list[int] = []
    head = None
    verdicts = []
    for at, (number, trace, _) in enumerate(appearances):
        past = appearances[:at]
        if at and at % RETRAIN_EVERY == 0:
            classes = sorted({each.number for each in past})
            head = nn.Linear(trace.key.shape[1], len(classes))
            keys, labels = _labelled(past, [classes.index(each.number) for each in past])
            optimiser = torch.optim.Adam(head.parameters(), 0.3)
            for _ in range(UPDATES):
                rows = torch.randint(len(keys), (1024,))
                _descend(optimiser, functional.cross_entropy(head(keys[rows]), labels[rows]))
        if all(each.number != number for each in past):
            verdicts.append(Verdict(number))
        elif head is None:
            verdicts.append(Verdict(None))
        else:
            votes = head(torch.from_numpy(trace.key)).log_softmax(1).sum(0)
            verdicts.append(Verdict(classes[int(votes.argmax())]))
    return verdicts


def cluster_and_contrast(appearances: Sequence[Appearance]) -> list[Verdict]:
    """Clustering and a contrastive metric, by turns, on the whole stream and the true count."""
    count = len({each.number for each in appearances})
    keys, encounters = _labelled(appearances, range(len(appearances)))
    metric = nn.Parameter(torch.eye(keys.shape[1]))
    optimiser = torch.optim.Adam([metric], 0.003)
    for _ in range(CLUSTER_ROUNDS):
        embedded = functional.normalize(keys @ metric.detach())
        means = _centroids(embedded, encounters).numpy()
        clusters = torch.from_numpy(fclusterdata(means, count, "maxclust", method="average") - 1)
        labels = clusters.long()[encounters]
        centroids = _centroids(embedded, labels)
        for _ in range(UPDATES):
            rows = torch.randint(len(keys), (512,))
            logits = functional.normalize(keys[rows] @ metric) @ centroids.T / TEMPERATURE
            _descend(optimiser, functional.cross_entropy(logits, labels[rows]))
    return [Verdict(cluster) for cluster in clusters.tolist()]


def _believe_fits(
    substrate: Substrate, appearances: Sequence[Appearance], vigilance: float
) -> list[Verdict]:
    memory = Memory(substrate.lineage)
    shapes = Shapes(memory)
    verdicts = []
    for _, trace, _ in appearances:
        views = views_of(trace)
        seen = Shape(views).points
        found = (
            hypothesis.identity
            for view in views[::4]
            for hypothesis in propose(substrate, shapes, view, seen, [], vigilance)
        )
        identity = next(found, memory.next_identity)
        if identity == memory.next_identity:
            memory.apply(Entry(identity, trace, substrate.lineage.version))
        verdicts.append(Verdict(identity))
    return verdicts


def _labelled(appearances: Sequence[Appearance], labels: Sequence[int]) -> tuple[Tensor, Tensor]:
    keys = np.concatenate([each.trace.key for each in appearances])
    repeated = np.repeat(labels, [len(each.trace) for each in appearances])
    return torch.from_numpy(keys), torch.from_numpy(repeated)


def _centroids(rows: Tensor, labels: Tensor) -> Tensor:
    sums = torch.zeros(int(labels.max()) + 1, rows.shape[1])
    return functional.normalize(sums.index_add(0, labels, rows))


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
