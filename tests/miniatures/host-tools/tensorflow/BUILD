package(default_visibility = ["//visibility:public"])

exports_files(["__init__.py"])

cc_binary(
    name = "libframework.so",
    srcs = ["framework.cc"],
    linkopts = [
        "-pthread",
        "-Wl,-soname,libframework.so",
    ],
    linkshared = True,
    deps = ["//third_party/bundled"],
)

# As in TensorFlow, the generators are linked against the framework or load it.
cc_binary(
    name = "gen_ops",
    srcs = [
        "gen_ops.cc",
        ":libframework.so",
    ],
)

py_binary(
    name = "gen_api",
    srcs = ["gen_api.py"],
    data = [":libframework.so"],
    srcs_version = "PY2AND3",
)

[
    genrule(
        name = part,
        outs = [part + ".cc"],
        cmd = "$(location :gen_%s) > $@" % part,
        tools = [":gen_" + part],
    )
    for part in [
        "api",
        "ops",
    ]
]

cc_binary(
    name = "_kernels.so",
    srcs = [
        "api.cc",
        "kernels.cc",
        "ops.cc",
        ":libframework.so",
    ],
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    linkshared = True,
    deps = ["@constants"],
)
