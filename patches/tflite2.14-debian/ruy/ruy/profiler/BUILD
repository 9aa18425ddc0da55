package(default_visibility = ["//visibility:public"])

alias(
    name = "instrumentation",
    actual = "//:prebuilt",
)
