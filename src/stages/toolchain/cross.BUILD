# The C++ toolchain of a cross build. tfbuild writes cross.bzl beside this file.
load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load(":cross.bzl", "CROSS")

package(default_visibility = ["//visibility:public"])

filegroup(name = "nothing")

cc_toolchain_suite(
    name = "toolchain",
    toolchains = {CROSS["cpu"]: ":compiler"},
)

cc_toolchain(
    name = "compiler",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    supports_param_files = 1,
    toolchain_config = ":configuration",
)

cc_toolchain_config(
    name = "configuration",
    abi_libc_version = "local",
    abi_version = "local",
    compiler = "gcc",
    cpu = CROSS["cpu"],
    cxx_builtin_include_directories = [CROSS["prefix"] + "/host"],
    host_system_name = "local",
    link_flags = ["-Wl,-z,relro,-z,now"],
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    opt_compile_flags = [
        "-g0",
        "-O2",
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    target_libc = "glibc",
    target_system_name = CROSS["triple"],
    # Bazel insists on a path for each of these, and calls only some.
    tool_paths = {
        tool: CROSS["prefix"] + "/bin/" + tool
        for tool in "ar cpp dwp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = CROSS["triple"],
    unfiltered_compile_flags = ["-fno-canonical-system-headers"],
)
