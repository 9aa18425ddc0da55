"""Behaves as the configure.py of 2.18 and later does."""

import os

from tools.asking import capabilities, export, python, support, text, valid_text, wish, write

python("PYTHON_BIN_PATH", "PYTHON_LIB_PATH")
support("TF_NEED_ROCM", "ROCm", False)
if support("TF_NEED_CUDA", "CUDA", False):
    settings = {
        "HERMETIC_CUDA_VERSION": text("HERMETIC_CUDA_VERSION", "Please specify the hermetic CUDA version.", ""),
        "HERMETIC_CUDNN_VERSION": text("HERMETIC_CUDNN_VERSION", "Please specify the hermetic cuDNN version.", ""),
        "HERMETIC_CUDA_COMPUTE_CAPABILITIES": capabilities("HERMETIC_CUDA_COMPUTE_CAPABILITIES", "3.5,7.0"),
    }
    for part in ("CUDA", "CUDNN", "NCCL"):
        settings["LOCAL_%s_PATH" % part] = text("LOCAL_%s_PATH" % part, "Please specify the local %s path." % part, "")
    for name, value in settings.items():
        if value:
            write('build:cuda --repo_env %s="%s"' % (name, value))
    with_clang = wish("TF_CUDA_CLANG", "Do you want to use clang as CUDA compiler?", True)
    variable = "CLANG_CUDA_COMPILER_PATH" if with_clang else "GCC_HOST_COMPILER_PATH"
    export(variable, valid_text(variable, "Please specify which gcc should be used by nvcc.", "", os.path.exists))
    write("build --config=" + ("cuda_clang" if with_clang else "cuda"))
elif wish("TF_NEED_CLANG", "Do you want to use Clang to build TensorFlow?", True):
    clang = valid_text("CLANG_COMPILER_PATH", "Please specify the path to clang executable.", "", os.path.exists)
    write("build --repo_env=CC=" + os.path.realpath(clang))
for flag in text("CC_OPT_FLAGS", "Please specify optimization flags.", "-Wno-sign-compare").split():
    write("build:opt --copt=" + flag)
    write("build:opt --host_copt=" + flag)
wish("TF_SET_ANDROID_WORKSPACE", "Would you like to interactively configure ./WORKSPACE for Android builds?", False)
