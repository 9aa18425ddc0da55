"""Makes the wheel inside Bazel, as a file that it names, so that other versions stay beside it."""

load("@settings//:settings.bzl", "SETTINGS")
load(":utils/tf_wheel.bzl", "run_packaging")

def _wheel(context):
    if context.var.get("include_cuda_libs") == "true":
        fail("A wheel must not hold CUDA's libraries; add --config=cuda_wheel")
    name, python = SETTINGS.get("WHEEL_NAME", "tensorflow"), SETTINGS.get("HERMETIC_PYTHON_VERSION", "3.10")
    tag = "cp" + python.replace(".", "")
    file = context.actions.declare_file("wheel_house/%s-%s-%s-%s-linux_x86_64.whl" % (name, context.attr.version, tag, tag))
    run_packaging(context, file, [file.dirname, name, context.attr.version, python])
    return [DefaultInfo(files = depset([file]))]

wheel = rule(_wheel, attrs = {
    "srcs": attr.label_list(allow_files = True),
    "version": attr.string(),
    "_packager": attr.label(default = "package.sh", allow_single_file = True),
    "_script": attr.label(default = "make_wheel.py", allow_single_file = True),
})
