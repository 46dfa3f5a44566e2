"""A perceptron as one operation in bf16, for processors with AVX-512's instructions for it.

As separate PyTorch operations, its casts, activations and calls take longer than its products.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from morph_dist.control.kernels import bits, kernel, narrow, widen
from morph_dist.control.products import HAS_PAIRS, PAIRED_TILE_ROWS, TILE_COLUMNS, multiply_pairs

VARIANCE_FLOOR = 1e-5
BLOCK_ROWS = 64
"""Taken through all layers together, so that they stay in the cache."""
# Intel's tile unit, which only PyTorch's own products use, is faster still.
_IS_FASTEST = HAS_PAIRS and not torch.cpu.get_capabilities().get("amx_bf16")
_ZERO = np.float32(0)
_ONE_BITS = 0x3F80


def applies(first: Tensor) -> bool:
    return (
        _IS_FASTEST
        and first.is_cpu
        and torch.is_autocast_enabled("cpu")
        and first.shape[2] % TILE_COLUMNS == 0
    )


class Perceptron(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        """The three layers' weights and the bias, and then the inputs."""
        first, second, last, bias, *inputs = map(bits, tensors)
        rows = len(inputs[0])
        joined = np.zeros((_up(rows, PAIRED_TILE_ROWS), _up(first.shape[1], 2)), np.uint16)
        edges = [0]
        for part in inputs:
            _place(part, joined, edges[-1])
            edges.append(edges[-1] + part.shape[1])
        joined[:, edges[-1]] = _ONE_BITS
        out = np.empty((len(first), rows, last.shape[2]), np.float32)
        is_kept = any(context.needs_input_grad)
        hidden = _forward(joined, first, second, last, bias, out, is_kept)
        context.kept = joined, first, second, last, *hidden
        context.edges = edges
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        edges, is_wanted = context.edges, context.needs_input_grad[4:]
        begin = edges[is_wanted.index(True)] if any(is_wanted) else edges[-1]
        has_weights = context.needs_input_grad[0]
        *weights, inputs = _backward(context.kept, bits(gradient), has_weights, begin, edges[-1])
        inputs = inputs[: gradient.shape[1]]
        parts = [weight if has_weights else None for weight in weights]
        for wanted, left, right in zip(is_wanted, edges, edges[1:], strict=False):
            parts.append(inputs[:, left - begin : right - begin] if wanted else None)
        return tuple(part if part is None else torch.from_numpy(part) for part in parts)


def _up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@kernel
def _forward(
    joined: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    last: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    is_kept: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gives each hidden layer `[copy, layer, row]` before and after rectifying, and its scales."""
    copies, rows, outputs = out.shape
    width, padded = first.shape[2], len(joined)
    shape = copies, 2, padded if is_kept else BLOCK_ROWS
    normal, active = np.empty((*shape, width), np.uint16), np.empty((*shape, width), np.uint16)
    scales = np.empty(shape, np.float32)
    sums = np.empty((BLOCK_ROWS, width), np.float32)
    for copy in range(copies):
        layers, head = (_pack(first[copy]), _pack(second[copy])), _pack(last[copy])
        results = np.empty((BLOCK_ROWS, len(head) * TILE_COLUMNS), np.float32)
        for top in range(0, padded, BLOCK_ROWS):
            hidden = joined[top : top + BLOCK_ROWS]
            at = top * is_kept
            end = at + len(hidden)
            for layer in range(2):
                multiply_pairs(hidden.view(np.uint32), layers[layer], sums)
                hidden = active[copy, layer, at:end]
                _activate(sums, normal[copy, layer, at:end], hidden, scales[copy, layer, at:end])
            multiply_pairs(hidden.view(np.uint32), head, results)
            for row in range(min(BLOCK_ROWS, rows - top)):
                for column in range(outputs):
                    out[copy, top + row, column] = results[row, column] + bias[copy, 0, column]
    return normal, active, scales


@kernel
def _backward(
    kept: tuple[np.ndarray, ...],
    gradient: np.ndarray,
    has_weights: bool,
    begin: int,
    end: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of the weights, and of the input columns from `begin` to `end`."""
    joined, first, second, last, normal, active, scales = kept
    copies, rows, outputs = gradient.shape
    width, padded = first.shape[2], len(joined)
    of_first, of_second, of_last = np.empty_like(first), np.empty_like(second), np.empty_like(last)
    of_bias = np.zeros((copies, 1, outputs), np.float32)
    of_inputs = np.zeros((padded, end - begin), np.float32)
    of_out = np.zeros((padded, outputs + outputs % 2), np.uint16)
    of_hidden = np.empty((2, padded, width), np.uint16)
    sums = np.empty((BLOCK_ROWS, width), np.float32)
    paired_inputs = _pack(joined[: padded * has_weights])
    for copy in range(copies):
        _place(gradient[copy], of_out, 0)
        layers = _pack_transposed(second[copy]), _pack_transposed(last[copy])
        entry = _pack_transposed(first[copy, begin:end])
        results = np.empty((BLOCK_ROWS, len(entry) * TILE_COLUMNS), np.float32)
        for top in range(0, padded, BLOCK_ROWS):
            bottom = top + BLOCK_ROWS
            above = of_out[top:bottom]
            for layer in range(1, -1, -1):
                multiply_pairs(above.view(np.uint32), layers[layer], sums)
                above = of_hidden[layer, top:bottom]
                _deactivate(
                    sums, normal[copy, layer, top:bottom], scales[copy, layer, top:bottom], above
                )
            multiply_pairs(above.view(np.uint32), entry, results)
            for row in range(len(above)):
                for column in range(end - begin):
                    of_inputs[top + row, column] += results[row, column]
        if has_weights:
            _sum_over_rows(paired_inputs, _pack(of_hidden[0]), of_first[copy])
            _sum_over_rows(_pack(active[copy, 0]), _pack(of_hidden[1]), of_second[copy])
            _sum_over_rows(_pack(active[copy, 1]), _pack(of_out), of_last[copy])
            for row in range(rows):
                for column in range(outputs):
                    of_bias[copy, 0, column] += gradient[copy, row, column]
    return of_first, of_second, of_last, of_bias, of_inputs


@kernel
def _sum_over_rows(inputs: np.ndarray, gradients: np.ndarray, out: np.ndarray) -> None:
    """A weight's gradient: the transpose of its layer's inputs, times its outputs' gradients."""
    sums = np.empty((TILE_COLUMNS, len(gradients) * TILE_COLUMNS), np.float32)
    for panel in range(len(inputs)):
        multiply_pairs(inputs[panel].T, gradients, sums)
        part = out[panel * TILE_COLUMNS : (panel + 1) * TILE_COLUMNS]
        for row in range(len(part)):
            for column in range(part.shape[1]):
                part[row, column] = sums[row, column]


@kernel
def _activate(sums: np.ndarray, normal: np.ndarray, active: np.ndarray, scales: np.ndarray) -> None:
    rows, width = normal.shape
    means = np.empty(rows, np.float32)
    for row in range(rows):
        total, squares = _ZERO, _ZERO
        for column in range(width):
            total += sums[row, column]
            squares += sums[row, column] * sums[row, column]
        means[row] = total / np.float32(width)
        scales[row] = max(squares / np.float32(width) - means[row] * means[row], _ZERO)
    for row in range(rows):
        scales[row] = np.float32(1) / np.sqrt(scales[row] + np.float32(VARIANCE_FLOOR))
    for row in range(rows):
        mean, scale = means[row], scales[row]
        for column in range(width):
            value = (sums[row, column] - mean) * scale
            normal[row, column] = narrow(value)
            active[row, column] = narrow(_ZERO if value < _ZERO else value)


@kernel
def _deactivate(sums: np.ndarray, normal: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    """With n the normalised layer and g = dy [n > 0]: dx = scale (g - mean(g) - n mean(g n))."""
    rows, width = normal.shape
    means = np.empty((2, rows), np.float32)
    for row in range(rows):
        total, along = _ZERO, _ZERO
        for column in range(width):
            value, gradient = widen(normal[row, column]), sums[row, column]
            passed = gradient if value > _ZERO else _ZERO
            total += passed
            along += passed * value
        means[0, row], means[1, row] = total / np.float32(width), along / np.float32(width)
    for row in range(rows):
        mean, along, scale = means[0, row], means[1, row], scales[row]
        for column in range(width):
            value, gradient = widen(normal[row, column]), sums[row, column]
            passed = gradient if value > _ZERO else _ZERO
            out[row, column] = narrow(scale * (passed - mean - value * along))


@kernel
def _place(values: np.ndarray, target: np.ndarray, left: int) -> None:
    for row in range(len(values)):
        part = target[row, left:]
        for column in range(values.shape[1]):
            part[column] = narrow(values[row, column])


@kernel
def _word(low: np.float32, high: np.float32) -> np.uint32:
    return np.uint32(np.uint32(narrow(low)) | np.uint32(np.uint32(narrow(high)) << 16))


@kernel
def _pack(matrix: np.ndarray) -> np.ndarray:
    """From `[row, column]` to words `[panel, pair of rows, TILE_COLUMNS]`, padded with zeros."""
    rows, columns = matrix.shape
    whole = columns // TILE_COLUMNS
    packed = np.empty((-(-columns // TILE_COLUMNS), -(-rows // 2), TILE_COLUMNS), np.uint32)
    blank, words = np.zeros(columns, matrix.dtype), np.zeros((whole + 1) * TILE_COLUMNS, np.uint32)
    panels = words.reshape(-1, TILE_COLUMNS)
    for pair in range(packed.shape[1]):
        low, high = matrix[2 * pair], matrix[2 * pair + 1] if 2 * pair + 1 < rows else blank
        for column in range(columns):
            words[column] = _word(low[column], high[column])
        for panel in range(len(packed)):
            for column in range(TILE_COLUMNS):
                packed[panel, pair, column] = panels[panel, column]
    return packed


@kernel
def _pack_transposed(matrix: np.ndarray) -> np.ndarray:
    rows, columns = matrix.shape
    pairs = -(-columns // 2)
    packed = np.empty((-(-rows // TILE_COLUMNS), pairs, TILE_COLUMNS), np.uint32)
    halves = np.zeros((len(packed) * TILE_COLUMNS, 2 * pairs), np.uint16)
    _place(matrix, halves, 0)
    words = halves.view(np.uint32).reshape(len(packed), TILE_COLUMNS, pairs)
    for panel in range(len(packed)):
        for pair in range(pairs):
            for column in range(TILE_COLUMNS):
                packed[panel, pair, column] = words[panel, column, pair]
    return packed
