"""Behaves as the configure.py of late 2017 does, faults included."""

import os
import platform
import sys

from tools.asking import answers, capabilities, check_bazel_version, export, python, support, text, typed, valid_text, wish, write


def library(version_name: str, path_name: str, file: str, prompts: "list[str]", defaults: "list[str]") -> None:
    while True:
        version = text(version_name, prompts[0], defaults[0])
        path = text(path_name, prompts[1], defaults[1])
        if any(os.path.exists(os.path.join(path, folder, "%s.%s" % (file, version))) for folder in ("lib64", "")):
            export(path_name, os.path.realpath(path))
            export(version_name, version)
            return
        print("Invalid path: %s cannot be found in %s" % (file, path))
        answers[version_name] = answers[path_name] = ""


def set_cuda() -> None:
    prompts = ["Please specify the CUDA SDK version.", "Please specify where the toolkit is installed."]
    library("TF_CUDA_VERSION", "CUDA_TOOLKIT_PATH", "libcudart.so", prompts, ["9.0", "/usr/local/cuda"])
    prompts = ["Please specify the cuDNN version.", "Please specify the location where cuDNN is installed."]
    library("TF_CUDNN_VERSION", "CUDNN_INSTALL_PATH", "libcudnn.so", prompts, ["7", "/usr/local/cuda"])
    export("TF_CUDA_COMPUTE_CAPABILITIES", capabilities("TF_CUDA_COMPUTE_CAPABILITIES", "3.5,5.2"))
    export("TF_CUDA_CLANG", str(int(wish("TF_CUDA_CLANG", "Do you want to use clang as CUDA compiler?", False))))
    prompt = "Please specify which gcc should be used by nvcc."
    export("GCC_HOST_COMPILER_PATH", valid_text("GCC_HOST_COMPILER_PATH", prompt, "/usr/bin/gcc", os.path.exists))
    write("build --config=cuda")


def set_cc_opt_flags() -> None:
    if platform.machine() == "ppc64le":
        default_cc_opt_flags = '-mcpu=native'
    else:
        default_cc_opt_flags = '-march=native'
    for flag in text("CC_OPT_FLAGS", "Please specify optimization flags.", default_cc_opt_flags).split():
        write("build:opt --copt=" + flag)


# The oldest Bazel that can be had for the tests; the real script asks for 0.5.4.
check_bazel_version('0.17.2')
python("PYTHON_BIN_PATH", "PYTHON_LIB_PATH")
with open(".bazelrc", "w") as bazelrc:
    bazelrc.write("import %s\nimport %s\n" % (os.path.abspath("tools/bazel.rc"), os.path.abspath(".tf_configure.bazelrc")))
for variable, feature, name, default in [
    ("TF_NEED_JEMALLOC", "jemalloc as malloc", "jemalloc", True),
    ("TF_NEED_GCP", "Google Cloud Platform", "gcp_support", True),
    ("TF_NEED_HDFS", "Hadoop File System", "hdfs_support", True),
    ("TF_NEED_S3", "Amazon S3 File System", "s3_support", True),
    ("TF_ENABLE_XLA", "XLA JIT", "xla_support", False),
    ("TF_NEED_GDR", "GDR", "gdr_support", False),
    ("TF_NEED_VERBS", "VERBS", "verbs_support", False),
    ("TF_NEED_MPI", "MPI", "mpi_support", False),
]:
    write("build%s --define with_%s=true" % ("" if support(variable, feature, default) else ":" + name, name))
export("TF_NEED_OPENCL_SYCL", str(int(support("TF_NEED_OPENCL_SYCL", "OpenCL SYCL", False))))
with_cuda = support("TF_NEED_CUDA", "CUDA", False)
export("TF_NEED_CUDA", str(int(with_cuda)))
if with_cuda:
    set_cuda()
set_cc_opt_flags()

# The fix for POWER knows this line by its indent.
write_to_bazelrc = write
if True:
  write_to_bazelrc('build:opt --host_copt=-march=native')

# Any value, even 0, means yes.
if answers.get("TF_SET_ANDROID_WORKSPACE") or typed("Would you like to interactively configure ./WORKSPACE for Android builds? [y/N]: "):
    sys.exit("Invalid ANDROID_NDK_HOME setting was provided 10 times in a row.")
