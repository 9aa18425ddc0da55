load(":wheel.bzl", "wheel")

wheel(
    name = "wheel",
    srcs = [
        "//tensorflow:__init__.py",
        "//tensorflow:_kernels.so",
    ],
    version = "2.19.0",
)
