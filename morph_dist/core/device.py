"""Kernels that are written once, for numba on the host and for Warp on its device.

A `portable` kernel allocates nothing, loops over `range`, and never mixes whole numbers with floats
in arithmetic. A tuple of three is a vector. On the device all floats have 32 bits.
"""

import ast
import functools
import inspect
import linecache
from typing import Any

import numpy as np
import warp as wp
from numba.core.dispatcher import Dispatcher

wp.config.log_level = wp.LOG_WARNING

_SCALARS = ("bool", "float", "int")


class DeviceArray:
    """An array `[world, ...]` on the device. Indexing it brings only those worlds to the host."""

    def __init__(self, array: wp.array, shape: tuple[int, ...]) -> None:
        self.array = array
        """Its leading axes may be merged, since Warp allows only four."""
        self.shape = shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        worlds = np.arange(len(self))[first]
        rows = download(self.array.reshape((len(self), -1)), np.atleast_1d(worlds))
        return rows.reshape(*worlds.shape, *self.shape[1:])[
            (slice(None),) * worlds.ndim + tuple(rest)
        ]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self[:].astype(dtype or wp.dtype_to_numpy(self.array.dtype), copy=False)


def download(array: wp.array, rows: np.ndarray | None = None) -> np.ndarray:
    """All that comes from the device passes through here. It is a copy, even on Warp's CPU."""
    if rows is None:
        return np.array(array.numpy())
    return _rows(array, rows).contiguous().numpy()


def upload(array: wp.array, values: np.ndarray, rows: np.ndarray | None = None) -> None:
    """All that goes to the device after its arrays are made passes through here."""
    target = array if rows is None else _rows(array, rows)
    scalar = wp.dtype_to_numpy(getattr(array.dtype, "_wp_scalar_type_", array.dtype))
    values = np.ascontiguousarray(values, scalar).reshape(
        *target.shape, *getattr(array.dtype, "_shape_", ())
    )
    wp.copy(target, wp.array(values, array.dtype, device=array.device))


def _rows(array: wp.array, rows: np.ndarray) -> wp.indexedarray:
    return wp.indexedarray(array, [wp.array(rows.astype(np.int32), device=array.device)])


@functools.cache
def ported(kernel: Dispatcher) -> wp.Function:
    """A numba kernel, and all that it calls, as a function for Warp's kernels to call."""
    function = kernel.py_func
    tree = _Translation().visit(ast.parse(inspect.getsource(function)))
    source, file = (
        ast.unparse(ast.fix_missing_locations(tree)),
        f"<{function.__module__}.{function.__name__}>",
    )
    names = {"wp": wp, "Any": Any, "__name__": function.__module__}
    for name in function.__globals__.keys() & set(function.__code__.co_names):
        value = function.__globals__[name]
        if isinstance(value, Dispatcher):
            value = ported(value)
        names[name] = wp.vec3(*value) if isinstance(value, tuple) else value
    # Warp reads a function's source, so the translation must be where `inspect` looks.
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)
    return wp.func(names[function.__name__])


class _Translation(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns = [], None
        for argument in node.args.args:
            kind = ast.unparse(argument.annotation or ast.Name("Any"))
            kind = "wp.vec3" if kind == "Vector" else kind if kind in _SCALARS else "Any"
            argument.annotation = _expression(kind)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node) == "np.float64":
            return _expression("float")
        if ast.unparse(node.value) in ("math", "np"):
            return _expression(f"wp.{node.attr}")
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.Pow):
            node.right = _call("float", node.right)
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """Its index may be a tuple of three that is no vector."""
        node.value = self.visit(node.value)
        self.generic_visit(node.slice)
        return node

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        self.generic_visit(node)
        is_vector = len(node.elts) == 3 and isinstance(node.ctx, ast.Load)
        return _call("wp.vec3", *node.elts) if is_vector else node

    def visit_Assign(self, node: ast.Assign) -> Any:
        """Warp lets a loop change a variable only if it holds a value of its own."""
        (target,) = node.targets
        if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
            held = [f"_{node.lineno}_{index}" for index in range(len(target.elts))]
            steps = [*zip(map(_expression, held), node.value.elts, strict=True)]
            steps += zip(target.elts, map(_expression, held), strict=True)
            return [self.visit_Assign(ast.Assign([to], value, lineno=0)) for to, value in steps]
        self.generic_visit(node)
        if isinstance(node.value, ast.Constant | ast.Name | ast.UnaryOp | ast.Attribute):
            node.value = _call("wp.copy", node.value)
        return node


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_expression(function), list(arguments), [])
