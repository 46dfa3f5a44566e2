"""A candidate's metric and the map Q = exp(A) that carries old keys to it, trained together."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from morph_dist.perception.lineage import similarity, unit
from morph_dist.perception.solids.metric import BLOCK, FIRST_SIZE, WIDTH
from morph_dist.perception.solids.substrate import Substrate

TEMPERATURE = 0.02
NEW_BLOCK_LENGTH = 0.15
"""What the new block starts with, of a key's length."""


def retrieval_loss(cosines: Tensor) -> Tensor:
    """-log softmax(cos / temperature), where each query's own identity is on the diagonal."""
    return functional.cross_entropy(cosines / TEMPERATURE, torch.arange(len(cosines)))


def nearest_map(old: np.ndarray, protected: np.ndarray) -> np.ndarray:
    """The orthogonal Q that minimises |protected - Q old|^2."""
    left, _, right = np.linalg.svd(np.float64(unit(protected).T @ old), full_matrices=False)
    return left @ right


class Migration(nn.Module):
    """E1(x) = [Q E0(x), new(x)], nearly. It changes the substrate that it is given.

    With no reserved values left it consolidates: only the principal directions of the old keys
    are protected, and the rest is free again.
    """

    def __init__(self, substrate: Substrate, invariants: Tensor, seed: int) -> None:
        super().__init__()
        self.metric = substrate.metric.requires_grad_(True)
        self._lineage = lineage = substrate.lineage
        self._invariants = invariants
        self._maps = torch.tensor(lineage.maps)
        is_full = lineage.size + BLOCK > WIDTH
        self._protected = FIRST_SIZE if is_full else lineage.size
        self._size = self._protected + BLOCK
        self.generator = nn.Parameter(torch.zeros(self._protected, self._protected))
        with torch.no_grad():
            self._old = self.metric(invariants, lineage.size)[:, : lineage.size]
            principal = torch.linalg.eigh(self._old.T @ self._old)[1].T.flip(0)
            self._start = principal[:FIRST_SIZE] if is_full else torch.eye(lineage.size)
            self._widen(torch.Generator().manual_seed(seed))

    def loss(self, views: Tensor, carried: Tensor, versions: Tensor, weight: float) -> Tensor:
        """`views` `[2, identity]` are queries and targets. Memory has the targets as `carried`.

        New queries must find new keys, stored keys, and either among both. The last makes their
        cosines comparable. `weight` is on |P E1(x) - Q E0(x)|^2.
        """
        keys = self.metric(self._invariants[views], self._size)
        fresh = keys[0] @ keys[1].T
        if not weight:
            return retrieval_loss(fresh)
        skew = self.generator - self.generator.T
        step = torch.matrix_exp(skew) @ self._start
        protected = keys[..., : self._protected]
        residual = (unit(protected) - unit(self._old[views] @ step.T)).square().sum(-1).mean()
        back = functional.pad(protected[0] @ step, (0, WIDTH - step.shape[1]))
        kept = (carried[:, : step.shape[1]] @ step.T).norm(dim=1)
        stored = similarity(back, carried, versions, self._maps) / kept
        mixed = torch.where(torch.arange(len(stored)) % 2 == 0, stored, fresh)
        return sum(map(retrieval_loss, (fresh, stored, mixed))) / 3 + weight * residual

    @torch.no_grad()
    def finish(self, is_fitted: bool) -> None:
        """Refine Q on all the anchors, and enter the candidate in its lineage."""
        protected = self.metric(self._invariants, self._size)[:, : self._protected].numpy()
        step = self._start.numpy()
        if is_fitted and np.isfinite(protected).all():
            step = nearest_map(self._old.numpy() @ step.T, protected) @ step
        self._lineage.promote(step, self._size)

    def _widen(self, random: torch.Generator) -> None:
        rows = self.metric.output.weight
        rows[: self._protected] = self._start @ rows[: self._lineage.size]
        new = rows[self._protected : self._size].normal_(generator=random)
        keys = self.metric(self._invariants, self._size)
        lengths = keys[:, : self._protected].norm() / keys[:, self._protected :].norm()
        new *= NEW_BLOCK_LENGTH * lengths
