"""Writes .tflite models of one operator. The numbers are those of tensorflow/lite/schema/schema.fbs."""

import collections
import struct

import numpy as np

MYPY = False
if MYPY:
    from typing import Any, Dict, List

# A table is a dict from the number of a field to its value.
Operator = collections.namedtuple("Operator", "code options_type options")
ADD = Operator(0, 11, {})
# No padding, and strides of 1.
CONV_2D = Operator(3, 1, {0: 1, 1: 1, 2: 1})
FULLY_CONNECTED = Operator(9, 8, {})

TENSOR_TYPES = {"float32": 0, "int32": 2, "int8": 9}

# With a scale, it is quantised, and its zero point is 0.
Tensor = collections.namedtuple("Tensor", "value scale")


def model(operator, given, constants, result):
    # type: (Operator, Tensor, List[Tensor], Tensor) -> bytes
    """Of `given` and `result`, only the shape, type and scale are stored."""
    tensors, buffers = [], [{}]  # type: List[Dict[int, Any]], List[Dict[int, Any]]
    for index, (value, scale) in enumerate([given] + constants + [result]):
        tensor = {0: integers(value.shape), 1: TENSOR_TYPES[value.dtype.name]}
        if 0 < index <= len(constants):
            tensor[2] = len(buffers)
            buffers.append({0: np.frombuffer(value.tobytes(), "uint8")})
        if scale:
            tensor[4] = {2: np.array([scale], "<f4"), 3: np.array([0], "<i8")}
        tensors.append(tensor)
    last = len(tensors) - 1
    call = {1: integers(range(last)), 2: integers([last]), 3: operator.options_type, 4: operator.options}
    graph = {0: tensors, 1: integers([0]), 2: integers([last]), 3: [call]}
    return Flatbuffer({0: 3, 1: [{0: operator.code, 3: operator.code}], 2: [graph], 4: buffers}).finish()


def integers(values):
    # type: (Any) -> np.ndarray
    return np.array(list(values), "<i4")


class Flatbuffer(object):
    """Offsets must point forward, so each object is written before those that it holds."""

    def __init__(self, root):
        # type: (Dict[int, Any]) -> None
        self.out = bytearray(b"\0\0\0\0TFL3")
        self.fill(0, root)

    def finish(self):
        # type: () -> bytes
        return bytes(self.out)

    def append(self, data, alignment=4, header=0):
        # type: (bytes, int, int) -> int
        """Returns where `data` begins. What follows its header is aligned."""
        self.out += b"\0" * (-(len(self.out) + header) % alignment) + data
        return len(self.out) - len(data)

    def fill(self, slot, value):
        # type: (int, Any) -> None
        """Every slot has four bytes; being little-endian, it serves for a narrower integer too."""
        struct.pack_into("<i", self.out, slot, value if isinstance(value, int) else self.write(value) - slot)

    def write(self, value):
        # type: (Any) -> int
        if isinstance(value, np.ndarray):
            return self.append(struct.pack("<I", value.size) + value.tobytes(), alignment=16, header=4)
        if isinstance(value, list):
            first_word, members, count = len(value), list(enumerate(value)), len(value)
        else:
            members, count = sorted(value.items()), max([-1] + list(value)) + 1
            offsets = [4 + 4 * field if field in value else 0 for field in range(count)]
            vtable = self.append(struct.pack("<%dH" % (2 + count), 4 + 2 * count, 4 + 4 * count, *offsets))
            first_word = self.append(b"") - vtable
        start = self.append(struct.pack("<i", first_word) + b"\0" * 4 * count)
        for index, member in members:
            self.fill(start + 4 + 4 * index, member)
        return start
