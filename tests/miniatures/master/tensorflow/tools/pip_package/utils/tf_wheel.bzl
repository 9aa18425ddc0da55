"""The packaging action, which sees the actions' PATH."""

def run_packaging(context, output, arguments):
    executable = context.file._packager
    context.actions.run(
        arguments = [context.file._script.path] + arguments + [file.path for file in context.files.srcs],
        inputs = context.files.srcs + [context.file._script],
        outputs = [output],
        executable = executable,
        use_default_shell_env = True,
    )
