package(default_visibility = ["//visibility:public"])

cc_library(
    name = "cpuinfo",
    hdrs = ["usr/include/cpuinfo.h"],
    # TensorFlow includes it both as cpuinfo.h and as include/cpuinfo.h.
    includes = [
        "usr",
        "usr/include",
    ],
    deps = ["@cpuinfo_library"],
)

alias(
    name = "cpuinfo_with_unstripped_include_path",
    actual = ":cpuinfo",
)
