package(default_visibility = ["//visibility:public"])

# The pattern matches nothing on POWER, where TensorFlow includes cpuinfo.h and calls none of it.
cc_library(
    name = "cpuinfo_library",
    srcs = glob(["usr/lib/*/libcpuinfo.so.0"]),
)
