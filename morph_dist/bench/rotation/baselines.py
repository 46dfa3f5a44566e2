"""Encoders that must learn what the product's has by construction. They share its interface."""

import torch
from torch import Tensor, nn

from morph_dist.bench.rotation.episodes import SIZE
from morph_dist.perception.encoder import turn_pairs

IDENTITY_SIZE = 32
PAIRS = 16
CODE_SIZE = IDENTITY_SIZE + 2 * PAIRS


class Learned(nn.Module):
    """Any network as the encoder, and a learned linear map back to a sketch."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net
        self.back = nn.Linear(CODE_SIZE, SIZE**2)

    def forward(self, images: Tensor) -> Tensor:
        return self.net(images)

    def sketch(self, code: Tensor) -> Tensor:
        return self.back(code).unflatten(-1, (1, SIZE, SIZE))

    def factorise(self, code: Tensor) -> tuple[Tensor, Tensor]:
        return code[..., :IDENTITY_SIZE], code[..., IDENTITY_SIZE:]

    def compose(self, identity: Tensor, pose: Tensor) -> Tensor:
        return torch.cat([identity, pose], -1)

    def turn(self, code: Tensor, angle_rad: Tensor) -> Tensor:
        identity, pose = self.factorise(code)
        return self.compose(identity, self.turn_pose(pose, angle_rad))

    def turn_pose(self, pose: Tensor, angle_rad: Tensor) -> Tensor:
        raise NotImplementedError


class Dense(Learned):
    """O1's choice: fully connected, with four pose pairs for each of harmonics 1 to 4."""

    def __init__(self) -> None:
        trunk = [nn.Flatten(), nn.Linear(SIZE**2, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()]
        # The two halves of the last layer share no weights, so they are O1's separate heads.
        super().__init__(nn.Sequential(*trunk, nn.Linear(256, CODE_SIZE)))

    def turn_pose(self, pose: Tensor, angle_rad: Tensor) -> Tensor:
        return turn_pairs(pose, 1 + torch.arange(PAIRS) // 4, angle_rad)


class Homomorphic(Learned):
    """After the homomorphism autoencoder: convolutional, and the group action is learned too.

    A network maps the action to 2x2 generators, whose exponentials act on the pose pairs.
    """

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        for before, after in ((1, 16), (16, 32), (32, 32)):
            layers += [nn.Conv2d(before, after, 4, stride=2, padding=1), nn.ReLU()]
        layers += [nn.Flatten(), nn.Linear(32 * (SIZE // 8) ** 2, CODE_SIZE)]
        super().__init__(nn.Sequential(*layers))
        self.generators = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 4 * PAIRS))

    def turn_pose(self, pose: Tensor, angle_rad: Tensor) -> Tensor:
        # Without the subtraction, eight steps of an untrained bias blow the pose up.
        generators = self.generators(angle_rad[..., None]) - self.generators(torch.zeros(1))
        blocks = torch.linalg.matrix_exp(generators.unflatten(-1, (PAIRS, 2, 2)))
        return (blocks * pose.unflatten(-1, (PAIRS, 1, 2))).sum(-1).flatten(-2)
