import torch
from torch.utils.flop_counter import FlopCounterMode

import morph_dist
from morph_dist.bench.speed import _count_operations
from morph_dist.control.perceptron import Perceptron
from tests.parts import SMALL


def test_every_stage_is_reported_beside_its_limit(tmp_path):
    result = morph_dist.bench("speed", out=tmp_path, task="Pendulum-v1", config=SMALL, count=2)
    stages = [row["stage"] for row in result["table"]]
    assert stages == ["actor", "replay in", "replay out", "learner"]
    assert all(row["a_second"] > 0 and row["limit"] > 0 for row in result["table"])
    assert (tmp_path / "speed.png").exists()


def test_the_operations_counted_are_pytorchs_own_but_for_the_first_bias():
    net, operations = Perceptron(20, 32, 3, copies=2), []
    _count_operations(net, operations)
    with FlopCounterMode(display=False) as counter:
        net(torch.ones(10, 20)).sum().backward()
    assert sum(operations) == counter.get_total_flops() + 2 * (2 * 10 * 2 * 32)
