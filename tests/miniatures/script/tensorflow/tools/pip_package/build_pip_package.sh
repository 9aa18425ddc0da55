#!/usr/bin/env bash
set -e
here=tensorflow/tools/pip_package
source tools/python_bin_path.sh
if [ -e requirements_lock_3_10.txt ]; then
  python=$(cat "bazel-bin/$here/hermetic_python.txt")
else
  python=$("$PYTHON_BIN_PATH" -c 'import sys, numpy, six, wheel; print("%d.%d" % sys.version_info[:2])')
fi
git describe --long --tags
# The real script leaves its copy of the package behind too.
cp tensorflow/__init__.py "$(mktemp -d)"
version=$(head -n 1 "$here/setup.py" | cut -d"'" -f2)
"$PYTHON_BIN_PATH" "$here/make_wheel.py" "$1" tensorflow "$version" "$python" tensorflow/__init__.py bazel-bin/tensorflow/_kernels.so $(ls bazel-bin/tensorflow/libframework.so 2>/dev/null)
