"""Behaves as the configure.py of 2.9 to 2.17 does, for a build without CUDA."""

import os
import subprocess

from tools.asking import python, support, text, valid_text, wish, write

print("You have %s installed." % subprocess.check_output(["bazel", "--version"]).decode().strip())
python("PYTHON_BIN_PATH", "PYTHON_LIB_PATH")
support("TF_NEED_ROCM", "ROCm", False)
support("TF_NEED_CUDA", "CUDA", False)
if wish("TF_NEED_CLANG", "Do you want to use Clang to build TensorFlow?", True):
    clang = valid_text("CLANG_COMPILER_PATH", "Please specify the path to clang executable.", "", os.path.exists)
    write("build --repo_env=CC=" + os.path.realpath(clang))
# More questions go here.
for flag in text("CC_OPT_FLAGS", "Please specify optimization flags.", "-Wno-sign-compare").split():
    write("build:opt --copt=" + flag)
    write("build:opt --host_copt=" + flag)
wish("TF_SET_ANDROID_WORKSPACE", "Would you like to interactively configure ./WORKSPACE for Android builds?", False)
