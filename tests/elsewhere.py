"""A device that computes on the CPU but, like a GPU, mixes with no other and has no NumPy view."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
COPIES = torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default


class Away(torch.Tensor):
    @staticmethod
    def __new__(cls, home):
        layout = {"strides": home.stride(), "storage_offset": home.storage_offset()}
        with torch.inference_mode(False):
            away = cls._make_wrapper_subclass(
                cls, home.shape, dtype=home.dtype, device=DEVICE, **layout
            )
        away.home = home
        return away

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        return call(function, arguments, keywords or {})

    __torch_function__ = torch._C._disabled_torch_function_impl

    def numpy(self, force=False):
        assert force, "a tensor must come to the CPU first"
        return self.home.numpy(force=True)

    def tolist(self):
        return self.home.tolist()

    def new_tensor(self, values):
        return torch.tensor(values, dtype=self.dtype).to(DEVICE)

    def __deepcopy__(self, memo):
        copied = Away(self.home.clone())
        return torch.nn.Parameter(copied) if isinstance(self, torch.nn.Parameter) else copied


class Elsewhere(TorchDispatchMode):
    """It holds for one thread."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return call(function, arguments, keywords or {})


def call(function, arguments, keywords):
    tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if torch.is_tensor(leaf)]
    is_away = any(isinstance(tensor, Away) for tensor in tensors)
    if is_away and function not in COPIES:
        assert all(isinstance(t, Away) or not t.ndim for t in tensors), f"{function} mixes devices"
    if keywords.get("device"):
        is_away, keywords = keywords["device"] == DEVICE, keywords | {"device": "cpu"}
    plain, keywords = tree_map_only(Away, lambda away: away.home, (arguments, keywords))
    result = function(*plain, **keywords)
    if function._schema.is_mutable:
        return None if result is None else arguments[0]
    return tree_map_only(torch.Tensor, Away, result) if is_away else result
