package(default_visibility = ["//visibility:public"])

[
    alias(
        name = part,
        actual = "//:prebuilt",
    )
    for part in "context denormal matrix mul_params path reference_mul ruy thread_pool".split(" ")
]
