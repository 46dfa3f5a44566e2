"""Matrix products for a few dozen rows, inside numba.

BLAS repacks its weights at every call, which at this size costs more than the product does. Here
they are packed once, and a tile of the result stays in vector registers until it is complete.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic

TILE_ROWS = 12
TILE_COLUMNS = 32 if "+avx512f" in codegen.get_host_cpu_features() else 8
_ALIGNMENT = 64

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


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


@intrinsic
def _tile(typing: Any, inputs: Any, packed: Any, out: Any, row: Any, panel: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, (first_row, panel) = signature.args[:3], values[3:]
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(kinds, values, strict=False)
        ]
        vector = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
        lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), TILE_COLUMNS), None)
        index = first_row.type

        def address(array: int, *at: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[array], arrays[array], at)

        def as_vector(pointer: Any) -> Any:
            return builder.bitcast(pointer, vector.as_pointer())

        rows = [builder.add(first_row, index(offset)) for offset in range(TILE_ROWS)]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 1)) as loop:
            weights = builder.load(as_vector(address(1, panel, loop.index, index(0))), align=4)
            for row, total in zip(rows, sums, strict=True):
                value = builder.load(address(0, row, loop.index))
                lanes = builder.insert_element(vector(None), value, index(0))
                lanes = builder.shuffle_vector(lanes, lanes, lane_zero)
                term = builder.fmul(lanes, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        column = builder.mul(panel, index(TILE_COLUMNS))
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), as_vector(address(2, row, column)), align=4)

    return numba.void(inputs, packed, out, numba.intp, numba.intp), generate
