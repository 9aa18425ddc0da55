"""The questions of 1.13 to 2.4, for a build without CUDA."""

from tools.asking import answers, export, python, support, text, wish, write


def ask_all() -> None:
    python("PYTHON_BIN_PATH", "PYTHON_LIB_PATH")
    write('build --python_path="%s"' % answers["PYTHON_BIN_PATH"])
    export("TF_NEED_CUDA", str(int(support("TF_NEED_CUDA", "CUDA", False))))
    for flag in text("CC_OPT_FLAGS", "Please specify optimization flags.", "-Wno-sign-compare").split():
        write("build:opt --copt=" + flag)
    wish("TF_SET_ANDROID_WORKSPACE", "Would you like to interactively configure ./WORKSPACE for Android builds?", False)
