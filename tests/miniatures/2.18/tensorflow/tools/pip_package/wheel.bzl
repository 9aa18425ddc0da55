"""Makes the wheel inside Bazel, where only the actions' own PATH counts."""

load("@settings//:settings.bzl", "SETTINGS")

def _wheel(context):
    if context.var.get("include_cuda_libs") == "true":
        fail("A wheel must not hold CUDA's libraries; add --config=cuda_wheel")
    folder = context.actions.declare_directory("wheel_house")
    name, python = SETTINGS.get("WHEEL_NAME", "tensorflow"), SETTINGS.get("HERMETIC_PYTHON_VERSION", "3.10")
    context.actions.run_shell(
        command = 'patchelf --version >/dev/null && python3 "$@"',
        arguments = [context.file._script.path, folder.path, name, context.attr.version, python] + [file.path for file in context.files.srcs],
        inputs = context.files.srcs + [context.file._script],
        outputs = [folder],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([folder]))]

wheel = rule(_wheel, attrs = {
    "srcs": attr.label_list(allow_files = True),
    "version": attr.string(),
    "_script": attr.label(default = "make_wheel.py", allow_single_file = True),
})
