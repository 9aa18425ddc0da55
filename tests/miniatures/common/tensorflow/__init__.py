"""A miniature with a few of TensorFlow's names, for testing tfbuild. It is not TensorFlow."""

import contextlib
import ctypes
import os
import types

import numpy as np

from tensorflow.version import __version__

_RELEASE = tuple(int(part) for part in __version__.split(".")[:2])
if _RELEASE < (2, 18) and not np.__version__.startswith("1."):
    raise ImportError("A module that was compiled using NumPy 1.x cannot be run in NumPy " + np.__version__)

kernels = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "_kernels.so"))
test = types.SimpleNamespace(gpu_device_name=lambda: "")


class Tensor:
    def __init__(self, value: np.ndarray) -> None:
        self.value = np.ascontiguousarray(value, dtype=np.float32)


if _RELEASE >= (2, 0):
    Tensor.numpy = lambda tensor: tensor.value
else:

    class Session(contextlib.ExitStack):
        def run(self, tensor: Tensor) -> np.ndarray:
            return tensor.value


constant = Tensor


def device(name: str) -> contextlib.ExitStack:
    return contextlib.ExitStack()


def matmul(left: Tensor, right: Tensor) -> Tensor:
    (rows, inner), columns = left.value.shape, right.value.shape[1]
    out = Tensor(np.zeros((rows, columns)))
    kernels.matmul(*(ctypes.c_void_p(each.value.ctypes.data) for each in (left, right, out)), rows, inner, columns)
    return out
