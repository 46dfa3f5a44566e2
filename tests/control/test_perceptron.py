import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.control import fused
from morph_dist.control.normaliser import Normaliser
from morph_dist.control.perceptron import Perceptron
from tests.parts import spec_of


def outputs_and_gradients(net, inputs, gradient, frozen, bf16):
    with torch.autocast("cpu", torch.bfloat16, bf16):
        outputs = net(*inputs, frozen=frozen)
    wanted = [part for part in inputs if part.requires_grad] + [*net.parameters()] * (not frozen)
    return outputs, *torch.autograd.grad(outputs, wanted, gradient)


@pytest.mark.parametrize("is_fused", {False, fused._IS_FASTEST})
@given(
    st.integers(40, 150),
    st.lists(st.tuples(st.integers(1, 50), st.booleans()), min_size=1, max_size=3),
    st.sampled_from([32, 96]),
    st.integers(1, 40),
    st.integers(1, 2),
    st.booleans(),
)
def test_bf16_gives_float32s_outputs_and_gradients(
    is_fused, rows, parts, width, outputs, copies, frozen
):
    torch.manual_seed(0)
    net = Perceptron(sum(size for size, _ in parts) + 3, width, outputs, copies)
    torch.nn.init.normal_(net.bias, std=0.1)
    inputs = [torch.randn(rows, size, requires_grad=wanted) for size, wanted in parts]
    inputs.append(torch.randn(rows, 3, requires_grad=frozen))
    case = net, inputs, torch.randn(copies, rows, outputs), frozen
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fused, "_IS_FASTEST", is_fused)
        halves = outputs_and_gradients(*case, bf16=True)
    singles = outputs_and_gradients(*case, bf16=False)
    assert (halves[0].grad_fn.name() == "PerceptronBackward") == is_fused
    assert (halves[0] - singles[0]).norm() < 0.02 * singles[0].norm()
    # Rounding flips the few units that are near zero, which moves a gradient more than an output.
    for half, single in zip(halves[1:], singles[1:], strict=True):
        assert (half - single).norm() < 0.2 * single.norm()


def test_a_diverged_weight_is_not_hidden_by_the_rectifier():
    net = Perceptron(3, 32, 1)
    net.first.detach()[0, 0, 0] = torch.nan
    with torch.autocast("cpu", torch.bfloat16):
        assert net(torch.ones(2, 3)).isnan().all()


def test_windows_are_cut_and_normalised_alike_in_both_precisions():
    normaliser, random = Normaliser(spec_of("lift")), np.random.default_rng(0)
    normaliser.mean.uniform_(-1, 1)
    normaliser.variance.uniform_(0.01, 2)
    sequences = random.normal(size=(9, 8, 160)).astype(np.float32)
    firsts = random.integers(5, size=(2, 9))
    cut = np.array(
        [[sequences[row, at : at + 4, :153] for row, at in enumerate(f)] for f in firsts]
    )
    for precision in (torch.float32, torch.bfloat16):
        expected = normaliser(torch.from_numpy(cut)).to(precision)
        torch.testing.assert_close(normaliser.windows(sequences, firsts, 4, precision), expected)
