"""Behaves as the configure.py of 1.13 does."""

from tools.asking import check_bazel_version, write
from tools.questions import ask_all

check_bazel_version('0.19.0', '0.21.0')
ask_all()
write('build:opt --host_copt=-march=native')
