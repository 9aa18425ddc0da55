"""Behaves as the configure.py of 2.4.1 does."""

from tools.asking import answers, check_bazel_version, write
from tools.questions import ask_all

_TF_MIN_BAZEL_VERSION = '3.1.0'
_TF_MAX_BAZEL_VERSION = '3.99.0'

check_bazel_version(_TF_MIN_BAZEL_VERSION, _TF_MAX_BAZEL_VERSION)
ask_all()
for flag in answers["CC_OPT_FLAGS"].split():
    write("build:opt --host_copt=" + flag)
