"""Makes the wheel inside Bazel, in a folder that is its one output."""

load("@settings//:settings.bzl", "SETTINGS")
load(":utils/tf_wheel.bzl", "run_packaging")

def _wheel(context):
    if context.var.get("include_cuda_libs") == "true":
        fail("A wheel must not hold CUDA's libraries; add --config=cuda_wheel")
    folder = context.actions.declare_directory("wheel_house")
    name, python = SETTINGS.get("WHEEL_NAME", "tensorflow"), SETTINGS.get("HERMETIC_PYTHON_VERSION", "3.10")
    run_packaging(context, folder, [folder.path, name, context.attr.version, python])
    return [DefaultInfo(files = depset([folder]))]

wheel = rule(_wheel, attrs = {
    "srcs": attr.label_list(allow_files = True),
    "version": attr.string(),
    "_packager": attr.label(default = "package.sh", allow_single_file = True),
    "_script": attr.label(default = "make_wheel.py", allow_single_file = True),
})
