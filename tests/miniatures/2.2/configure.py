"""Behaves as the configure.py of 2.2 does."""

from tools.asking import check_bazel_version, write
from tools.questions import ask_all

_TF_MIN_BAZEL_VERSION = '2.0.0'
_TF_MAX_BAZEL_VERSION = '2.0.0'

check_bazel_version(_TF_MIN_BAZEL_VERSION, _TF_MAX_BAZEL_VERSION)
ask_all()
write('build:opt --host_copt=-march=native')
