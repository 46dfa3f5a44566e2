"""Small matrix products, inside numba.

BLAS repacks its weights at every call, which at this size costs more than the product does. Here
they are packed once, and a tile of the result stays in vector registers until it is complete.

Operands are float32, or uint32 words that each hold two bf16 neighbours along the summed axis.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from morph_dist.control.kernels import kernel

TILE_ROWS = 12
PAIRED_TILE_ROWS = 8
_FEATURES = codegen.get_host_cpu_features().split(",")
TILE_COLUMNS = 32 if "+avx512f" in _FEATURES else 8
HAS_PAIRS = "+avx512bf16" in _FEATURES
_LANES = 16
_ALIGNMENT = 64


def pack(weight: np.ndarray) -> np.ndarray:
    """From `[output, input]` to `[panel, input, TILE_COLUMNS]`, padded with zeros."""
    padded = np.pad(weight, ((0, -len(weight) % TILE_COLUMNS), (0, 0)))
    panels = padded.reshape(-1, TILE_COLUMNS, weight.shape[1]).transpose(0, 2, 1)
    # A vector that straddles two cache lines takes two loads.
    spare = np.empty(panels.size + _ALIGNMENT, np.float32)
    start = -spare.ctypes.data % _ALIGNMENT // spare.itemsize
    packed = spare[start : start + panels.size].reshape(panels.shape)
    packed[:] = panels
    return packed


@kernel
def room(rows: int, packed: np.ndarray) -> np.ndarray:
    """For the result of `multiply`."""
    return np.zeros((rows, len(packed) * TILE_COLUMNS), np.float32)


@kernel
def multiply(inputs: np.ndarray, packed: np.ndarray, out: np.ndarray) -> None:
    """`inputs` has a multiple of TILE_ROWS rows. Columns beyond the weights' are not read."""
    for panel in range(len(packed)):
        for row in range(0, len(inputs), TILE_ROWS):
            _tile(inputs, packed, out, row, panel)  # type: ignore[call-arg]


@kernel
def multiply_pairs(inputs: np.ndarray, packed: np.ndarray, out: np.ndarray) -> None:
    """The same for words, in multiples of PAIRED_TILE_ROWS rows. It needs HAS_PAIRS."""
    for panel in range(len(packed)):
        for row in range(0, len(inputs), PAIRED_TILE_ROWS):
            _tile(inputs, packed, out, row, panel)  # type: ignore[call-arg]


@intrinsic
def _tile(typing: Any, inputs: Any, packed: Any, out: Any, row: Any, panel: Any) -> Any:
    is_paired = inputs.dtype == numba.uint32
    height = PAIRED_TILE_ROWS if is_paired else TILE_ROWS
    add_product = _add_pairs if is_paired else _add_singles
    lanes = min(_LANES, TILE_COLUMNS)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, (first_row, panel) = signature.args[:3], values[3:]
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(kinds, values, strict=False)
        ]
        vector = ir.VectorType(ir.FloatType(), lanes)
        lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        index = first_row.type

        def address(array: int, *at: Any, to: Any = vector) -> Any:
            pointer = cgutils.get_item_pointer(context, builder, kinds[array], arrays[array], at)
            return builder.bitcast(pointer, to.as_pointer())

        rows = [builder.add(first_row, index(offset)) for offset in range(height)]
        columns = [index(offset) for offset in range(0, TILE_COLUMNS, lanes)]
        sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in columns] for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 1)) as loop:
            weights = [builder.load(address(1, panel, loop.index, at), align=4) for at in columns]
            for row, totals in zip(rows, sums, strict=True):
                value = builder.load(address(0, row, loop.index, to=vector.element))
                spread = builder.insert_element(vector(None), value, index(0))
                spread = builder.shuffle_vector(spread, spread, lane_zero)
                for weight, total in zip(weights, totals, strict=True):
                    builder.store(add_product(builder, builder.load(total), spread, weight), total)
        left = builder.mul(panel, index(TILE_COLUMNS))
        for row, totals in zip(rows, sums, strict=True):
            for at, total in zip(columns, totals, strict=True):
                builder.store(builder.load(total), address(2, row, builder.add(left, at)), align=4)

    return numba.void(inputs, packed, out, numba.intp, numba.intp), generate


def _add_singles(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=["contract"]), flags=["contract"])


class _Bf16(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_PAIRS = ir.VectorType(_Bf16(), 2 * _LANES)


def _add_pairs(builder: Any, total: Any, left: Any, right: Any) -> Any:
    kind = ir.FunctionType(total.type, [total.type, _PAIRS, _PAIRS])
    dot = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512bf16.dpbf16ps.512")
    return builder.call(dot, [total, builder.bitcast(left, _PAIRS), builder.bitcast(right, _PAIRS)])
