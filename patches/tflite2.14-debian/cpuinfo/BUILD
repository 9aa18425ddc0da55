package(default_visibility = ["//visibility:public"])

cc_library(
    name = "cpuinfo",
    hdrs = ["usr/include/cpuinfo.h"],
    includes = ["usr/include"],
    deps = ["@cpuinfo_library"],
)

alias(
    name = "cpuinfo_with_unstripped_include_path",
    actual = ":cpuinfo",
)
