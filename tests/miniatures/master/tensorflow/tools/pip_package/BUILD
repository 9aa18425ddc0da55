load("@settings//:settings.bzl", "SETTINGS")
load("//tensorflow:tf_version.bzl", "TF_VERSION")
load(":wheel.bzl", "wheel")

wheel(
    name = "wheel",
    srcs = [
        "//tensorflow:__init__.py",
        "//tensorflow:kernels",
    ],
    version = TF_VERSION + (SETTINGS["ML_WHEEL_VERSION_SUFFIX"].replace("-", "") if SETTINGS.get("ML_WHEEL_TYPE") == "release" else ".dev0+selfbuilt"),
)
