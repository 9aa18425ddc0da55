"""Stands for a toolchain that the tree brings: it ignores CC unless `--config=clang_local` is given."""

load("@settings//:settings.bzl", "SETTINGS")

def _shared_library(context):
    library = context.actions.declare_file("_kernels.so")
    context.actions.run(
        executable = "gcc" if SETTINGS["USE_HERMETIC_CC_TOOLCHAIN"] == "1" else SETTINGS["CC"],
        arguments = context.fragments.cpp.copts + ["-shared", "-fPIC", "-Ithird_party/constants", context.file.src.path, "-o", library.path],
        inputs = [context.file.src, context.file.header],
        outputs = [library],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([library]))]

shared_library = rule(_shared_library, fragments = ["cpp"], attrs = {
    "header": attr.label(allow_single_file = True),
    "src": attr.label(allow_single_file = True),
})
