"""Runs small models on an installed tflite_runtime."""

import numpy as np
from tflite_runtime import interpreter as tflite

import harness
from tflite_model import ADD, CONV_2D, FULLY_CONNECTED, Operator, Tensor, model

if harness.MYPY:
    from typing import Any, Callable, Dict, List, Tuple

    Case = Tuple[Operator, Tensor, List[Tensor], Tensor]

# A delegate such as XNNPACK takes over from the built-in kernels, so both are run.
KERNELS = [{}]  # type: List[Dict[str, Any]]
if hasattr(tflite, "OpResolverType"):
    KERNELS.append({"experimental_op_resolver_type": tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES})


def floats(value):
    # type: (np.ndarray) -> Tensor
    return Tensor(value.astype("float32"), None)


def addition():
    # type: () -> Case
    left, right = harness.uniform(3, 67), harness.uniform(3, 67)
    return ADD, floats(left), [floats(right)], floats(left + right)


def dense():
    # type: () -> Case
    # A batch, because a single row never reaches the optimised matrix kernels.
    given, weights, bias = harness.uniform(19, 131), harness.uniform(45, 131), harness.uniform(45)
    return FULLY_CONNECTED, floats(given), [floats(weights), floats(bias)], floats(given.dot(weights.T) + bias)


def quantised_dense():
    # type: () -> Case
    given, weights, bias = (harness.random.randint(-127, 128, shape) for shape in [(19, 131), (45, 131), (45,)])
    sums, scale = given.dot(weights.T) + bias, 1.0 / 128
    step = np.abs(sums).max() / 127.0
    constants = [Tensor(weights.astype("int8"), scale), Tensor(bias.astype("int32"), scale**2)]
    result = Tensor(np.round(sums / step).astype("int8"), step * scale**2)
    return FULLY_CONNECTED, Tensor(given.astype("int8"), scale), constants, result


def convolution(batch, size, channels):
    # type: (int, int, int) -> Case
    images, filters = harness.uniform(batch, size, size, channels), harness.uniform(3, 3, channels, 2 * channels)
    bias = harness.uniform(2 * channels)
    constants = [floats(filters.transpose(3, 0, 1, 2)), floats(bias)]
    return CONV_2D, floats(images), constants, floats(harness.convolve(images, filters) + bias)


def runner(case, **options):
    # type: (Case, Any) -> Callable[[], np.ndarray]
    interpreter = tflite.Interpreter(model_content=model(*case), **options)
    interpreter.allocate_tensors()
    source, sink = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def run():
        # type: () -> np.ndarray
        interpreter.set_tensor(source, case[1].value)
        interpreter.invoke()
        return interpreter.get_tensor(sink)

    return run


def check(device):
    # type: (str) -> List[str]
    passed = []
    for what, case, tolerance in [
        ("the addition", addition(), 1e-6),
        ("the fully connected layer", dense(), 1e-4),
        # Rounding may differ by one step.
        ("the int8 fully connected layer", quantised_dense(), 1.5 / 127),
        ("the convolution", convolution(batch=2, size=12, channels=9), 1e-4),
    ]:
        actual = np.stack([runner(case, num_threads=2, **kernels)() for kernels in KERNELS])
        passed.append(harness.compare(what, actual, np.stack([case[3].value] * len(KERNELS)), tolerance))
    return passed


def bench(device):
    # type: (str) -> float
    batch = 8
    case = convolution(batch, size=32, channels=32)
    return harness.examples_per_second(runner(case, num_threads=1), batch)


harness.main(["CPU:0"], check, bench)
