"""Checks an installed TensorFlow against numpy, under the 1.x or the 2.x API. Runs on Python 2.7 too.

usage: check.py REPORT required|auto|skip
"""

import os
import sys

if sys.argv[2] == "skip":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

import numpy as np
import tensorflow as tf


def evaluate(tensor):
    # type: (tf.Tensor) -> np.ndarray
    if hasattr(tensor, "numpy"):
        return tensor.numpy()
    with tf.Session() as session:
        return session.run(tensor)


device = "gpu" if tf.test.gpu_device_name() else "cpu"
random = np.random.RandomState(0)
left, right = random.rand(5, 7).astype("float32"), random.rand(7, 3).astype("float32")
with tf.device("/%s:0" % device):
    product = tf.matmul(tf.constant(left), tf.constant(right))
# Recent GPUs multiply with 10 bits of mantissa.
np.testing.assert_allclose(evaluate(product), left.dot(right), rtol=5e-3 if device == "gpu" else 1e-5)
print("TensorFlow %s multiplies matrices correctly on the %s" % (tf.__version__, device))

with open(sys.argv[1], "w") as report:
    report.write(device)
