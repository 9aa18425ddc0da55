"""What the configure scripts of every era share."""

import os
import re
import subprocess
import sys

RC_FILE = ".tf_configure.bazelrc"
answers = dict(os.environ)


def write(line: str) -> None:
    with open(RC_FILE, "a") as rc:
        rc.write(line + "\n")


def export(name: str, value: str) -> None:
    write('build --action_env %s="%s"' % (name, value))


def typed(prompt: str) -> str:
    """The end of the input counts as an empty line."""
    try:
        return input(prompt)
    except EOFError:
        return ""


def text(name: str, prompt: str, default: str) -> str:
    return answers.get(name) or typed("%s [Default is %s]: " % (prompt, default)) or default


def valid_text(name: str, prompt: str, default: str, is_valid: "callable") -> str:
    """Forgets a bad answer and asks again, for ever if the default is bad too."""
    while True:
        value = text(name, prompt, default)
        if is_valid(value):
            return value
        print("Invalid value for %s: %s" % (name, value))
        answers[name] = ""


def wish(name: str, question: str, default: bool) -> bool:
    if name in answers:
        return int(answers[name]) == 1
    reply = typed("%s %s: " % (question, "[Y/n]" if default else "[y/N]"))
    print("Noted.\n")
    return reply.lower() == "y" if reply else default


def support(name: str, feature: str, default: bool) -> bool:
    return wish(name, "Do you wish to build TensorFlow with %s support?" % feature, default)


def python(path_variable: str, library_variable: str) -> None:
    open(RC_FILE, "w").close()
    path = valid_text(path_variable, "Please specify the location of python.", "/usr/bin/python3", os.path.isfile)
    export(path_variable, path)
    export(library_variable, text(library_variable, "Please input the desired Python library path to use.", "/usr/lib"))
    with open("tools/python_bin_path.sh", "w") as script:
        script.write('export PYTHON_BIN_PATH="%s"' % path)


def capabilities(name: str, default: str) -> str:
    prompt = "Please specify a list of comma-separated Cuda compute capabilities you want to build with."
    return valid_text(name, prompt, default, lambda value: not value.startswith(("1.", "2.", "b")))


def check_bazel_version(oldest: str, newest: str = "999") -> None:
    """Exits with 0 if it is another, and lets a Bazel pass that has no version."""
    said = subprocess.check_output(["bazel", "--batch", "--bazelrc=/dev/null", "version"]).decode()
    label = re.search(r"Build label: ([0-9.]+)", said)
    low, found, high = ([int(part) for part in text.split(".")] for text in (oldest, label[1] if label else oldest, newest))
    if not low <= found <= high:
        print("Please change your bazel installation to a version from %s to %s." % (oldest, newest))
        sys.exit(0)
