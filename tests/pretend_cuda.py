"""A stand-in for a GPU, which finds tensors on the wrong device. The arithmetic stays on the CPU."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

_ON_CUDA = {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False}


class WrongDevice(AssertionError):
    pass


def _holder(tensor):
    """The mark goes on the storage, so that views and parameters made from a tensor have it too."""
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _on_cuda(tensor):
    return getattr(_holder(tensor), "on_cuda", False)


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _destination(name, args, kwargs):
    """The device that a call asks for, if it does."""
    if name in ("cpu", "cuda"):
        return name
    for value in (kwargs.get("device"), *(args[1:] if name in ("to", "type_as") else ())):
        if isinstance(value, Tensor):
            return "cuda" if _on_cuda(value) else "cpu"
        if isinstance(value, str | torch.device):
            return torch.device(value).type
    return None


def _check(name, args, kwargs):
    """As CUDA does, it allows copies, scalars from the CPU, and indices from the CPU."""
    if name in ("numpy", "__array__") and _on_cuda(args[0]):
        raise WrongDevice("A tensor on the GPU was given to NumPy.")
    if name in ("copy_", "__set__", "_has_compatible_shallow_copy_type") or name.startswith("new_"):
        return
    operands = _tensors((args, kwargs))
    if name in ("__getitem__", "__setitem__") and _on_cuda(args[0]):
        operands = _tensors((args[0], args[2:]))
    if any(map(_on_cuda, operands)) and any(tensor.ndim and not _on_cuda(tensor) for tensor in operands):
        raise WrongDevice(f"{name} got tensors on both the GPU and the CPU.")


class PretendCuda(TorchFunctionMode):
    """Inside it, tensors sent to "cuda" say that they are there, and mixing them with others raises WrongDevice."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__" and (attribute := function.__self__.__name__) in _ON_CUDA and _on_cuda(args[0]):
            return _ON_CUDA[attribute]
        if name == "_parse_to":
            return function(*args, **kwargs)
        if (destination := _destination(name, args, kwargs)) is None:
            _check(name, args, kwargs)
            result = function(*args, **kwargs)
            to_cuda = name != "copy_" and any(map(_on_cuda, _tensors((args, kwargs))))
        else:
            to_cuda = destination == "cuda"
            args, kwargs = tree_map_only((str, torch.device), _on_the_cpu, (args, kwargs))
            result = args[0] if name == "cuda" else function(*args, **kwargs)
            if any(result is tensor and _on_cuda(tensor) != to_cuda for tensor in _tensors(args)):
                result = result.clone()
        if to_cuda:
            for tensor in _tensors(result):
                _holder(tensor).on_cuda = True
        return result


def _on_the_cpu(value):
    return "cpu" if str(value).startswith("cuda") else value
