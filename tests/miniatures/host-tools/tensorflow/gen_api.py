"""Writes a function that tells a test which Python ran this generator."""

import ctypes
import os
import sys

import numpy  # The real generator imports it with TensorFlow.

ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libframework.so")).framework_compiler()
print('extern "C" int generator_python() { return %d%d; }' % sys.version_info[:2])
