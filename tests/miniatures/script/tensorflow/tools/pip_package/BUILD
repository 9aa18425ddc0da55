load("@settings//:settings.bzl", "SETTINGS")

genrule(
    name = "hermetic_python",
    outs = ["hermetic_python.txt"],
    cmd = "echo %s > $@" % SETTINGS.get("TF_PYTHON_VERSION", "3.10"),
)

sh_binary(
    name = "build_pip_package",
    srcs = ["build_pip_package.sh"],
    data = [
        ":hermetic_python",
        "//tensorflow:_kernels.so",
    ],
)
