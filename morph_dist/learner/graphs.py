"""CUDA graphs. The networks are so small that launching a kernel takes longer than running it."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

EAGER_CALLS: float = 2
"""Before a capture, so that the libraries have chosen their kernels and taken their memory."""
T = TypeVar("T")


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Any


class Graphed(Generic[T]):
    """On a GPU, records a function's kernels once for each shape of its inputs, and replays them.

    The function takes and gives nests of tensors. Its Python code no longer runs once it is
    recorded, so whatever else it reads must be a tensor that is only ever changed in place.
    """

    def __init__(self, function: Callable[..., T], device: torch.device) -> None:
        self._function = function
        self._is_on = device.type == "cuda"
        self._calls: Counter[tuple[torch.Size, ...]] = Counter()
        self._captures: dict[tuple[torch.Size, ...], _Capture] = {}

    def __call__(self, *arguments: Any) -> T:
        if not self._is_on:
            return self._function(*arguments)
        inputs, nesting = tree_flatten(arguments)
        shapes = tuple(tensor.shape for tensor in inputs)
        self._calls[shapes] += 1
        if self._calls[shapes] <= EAGER_CALLS:
            return self._function(*arguments)
        if shapes not in self._captures:
            graph, places = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                output = self._function(*tree_unflatten(places, nesting))
            self._captures[shapes] = _Capture(graph, places, output)
        capture = self._captures[shapes]
        for place, tensor in zip(capture.inputs, inputs, strict=True):
            place.copy_(tensor)
        capture.graph.replay()
        # The next replay writes over the graph's own.
        return tree_map(lambda tensor: tensor if tensor is None else tensor.clone(), capture.output)
