"""Intentions: the embeddings of experienced outcomes, and the policy that picks among them."""

import torch
from torch import Tensor, nn

from morph_dist.core.records import NO_GOAL

ARCHIVE = 256
"""Outcomes stay addressable for this many additions, long after they leave the shortlist."""
EXCLUDED = -1e4


class GoalTable(nn.Module):
    """Goal number n is the n-th outcome ever added."""

    embeddings: Tensor
    outcomes: Tensor
    """The normalised observation that each embedding ends on."""
    count: Tensor

    def __init__(self, ring_size: int, embedding_size: int, observation_size: int) -> None:
        super().__init__()
        self._ring_size = ring_size
        self.register_buffer("embeddings", torch.zeros(ARCHIVE, embedding_size))
        self.register_buffer("outcomes", torch.zeros(ARCHIVE, observation_size))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def forward(self, goals: Tensor) -> Tensor:
        """Embeddings. NO_GOAL, and a goal that has left the archive, embed as zero."""
        embeddings = nn.functional.embedding(goals % ARCHIVE, self.embeddings)
        return embeddings * self.is_known(goals)[..., None]

    def is_known(self, goals: Tensor) -> Tensor:
        return goals >= (self.count - ARCHIVE).clamp(min=0)

    def shortlist(self, carried: Tensor) -> tuple[Tensor, Tensor]:
        """Goals `[row, place]`: the carried one, then the ring. And which places are on offer."""
        ages = torch.arange(self._ring_size, device=carried.device)
        ring = (self.count - 1 - ages).clamp(min=NO_GOAL).expand(carried.shape[0], -1)
        offered = (ring != NO_GOAL) & (ring != carried[:, None])
        return torch.cat([carried[:, None], ring], 1), nn.functional.pad(offered, (1, 0), value=1)


class GoalPolicy(nn.Module):
    """A goal's logit is its embedding times a query. The carried goal also gets a bonus."""

    def __init__(self, features: int, embedding_size: int) -> None:
        super().__init__()
        self.head = nn.Linear(features, embedding_size + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self, features: Tensor, table: GoalTable, shortlist: Tensor, offered: Tensor
    ) -> Tensor:
        """Log-probabilities `[row, place]` over a shortlist, whose ring is the same in all rows."""
        output = self.head(features).float()
        query, stay = output[:, :-1] / (output.shape[1] - 1), output[:, -1:]
        carried = (query * table(shortlist[:, 0])).sum(1, keepdim=True) + stay
        logits = torch.cat([carried, query @ table(shortlist[0, 1:]).T], 1)
        return torch.where(offered, logits, EXCLUDED).log_softmax(1)
