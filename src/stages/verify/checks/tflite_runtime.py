"""Runs models from the tree's test data on an installed tflite_runtime.

usage: check.py REPORT
"""

import os
import platform
import sys
from typing import Optional, Tuple

import numpy as np
from tflite_runtime.interpreter import Interpreter, OpResolverType


def run(model: str, kernels: OpResolverType, batch: Optional[int] = None) -> Tuple[np.ndarray, np.ndarray]:
    path = os.path.join(os.environ["TFBUILD_TREE"], "tensorflow/lite", model)
    interpreter = Interpreter(path, num_threads=2, experimental_op_resolver_type=kernels)
    source = interpreter.get_input_details()[0]
    shape = [batch or source["shape"][0], *source["shape"][1:]]
    interpreter.resize_tensor_input(source["index"], shape)
    interpreter.allocate_tensors()
    values = np.random.RandomState(0).uniform(0, 100, shape).astype(source["dtype"])
    interpreter.set_tensor(source["index"], values)
    interpreter.invoke()
    return values, interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


given, tripled = run("testdata/add.bin", OpResolverType.AUTO)
np.testing.assert_allclose(tripled, 3 * given, rtol=1e-6)
print("add.bin: %s -> %s on %s" % (given.flat[0], tripled.flat[0], platform.machine()))

# A batch, because a single row never reaches the optimised matrix kernels.
dense = "tools/optimize/testdata/fc_qat.bin"
fast, plain = (run(dense, kernels, 16)[1].astype(float) for kernels in (OpResolverType.AUTO, OpResolverType.BUILTIN_REF))
assert np.ptp(plain) > 10, "the reference output is flat, so the comparison would prove nothing"
np.testing.assert_allclose(fast, plain, rtol=0, atol=1)
print("fc_qat.bin: optimised and reference kernels differ by at most %s" % abs(fast - plain).max())

with open(sys.argv[1], "w") as report:
    report.write("cpu")
