load(":compile.bzl", "shared_library")

exports_files(["__init__.py"])

shared_library(
    name = "kernels",
    src = "kernels.cc",
    header = "//third_party/constants:constants.h",
    visibility = ["//visibility:public"],
)
