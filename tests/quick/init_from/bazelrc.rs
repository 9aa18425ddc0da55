//! The samples have the lines that each release's `configure.py` writes.

use super::{Draft, planned_answers};
use crate::support::Scene;

const CUDA_2_14: &str = r#"build --action_env PYTHON_BIN_PATH="/usr/bin/python3"
build --action_env PYTHON_LIB_PATH="/usr/local/lib/python3.10/dist-packages"
build --python_path="/usr/bin/python3"
build --define=with_xla_support=true
build --action_env CUDA_TOOLKIT_PATH="/usr/local/cuda-11.8"
build --action_env TF_CUDA_COMPUTE_CAPABILITIES="7.5,8.6"
build --action_env LD_LIBRARY_PATH="/opt/my libs"
build --action_env CLANG_CUDA_COMPILER_PATH="/usr/lib/llvm-16/bin/clang"
build --copt=-Wno-gnu-offsetof-extensions
build --config=cuda_clang
build:opt --copt=-march=haswell
build:opt --host_copt=-march=haswell
test --test_size_filters=small,medium
test:v2 --build_tag_filters=-benchmark-test,-no_oss,-no_gpu,-v1only
"#;

const AC922: &str = r#"build --action_env PYTHON_BIN_PATH="/opt/anaconda3/bin/python"
build --action_env PYTHON_LIB_PATH="/opt/anaconda3/lib/python3.6/site-packages"
build --force_python=py3
build --define with_jemalloc=true
build:gcp --define with_gcp_support=true
build --define with_hdfs_support=true
build:s3 --define with_s3_support=true
build:xla --define with_xla_support=true
build --action_env TF_NEED_OPENCL_SYCL="0"
build --action_env TF_NEED_CUDA="1"
build --action_env CUDA_TOOLKIT_PATH="/usr/local/cuda-9.1"
build --action_env TF_CUDA_VERSION="9.1"
build --action_env CUDNN_INSTALL_PATH="/usr/local/cuda-9.1/targets/ppc64le-linux/lib"
build --action_env TF_CUDNN_VERSION="7"
build --action_env TF_CUDA_COMPUTE_CAPABILITIES="7.0"
build --action_env TF_CUDA_CLANG="0"
build --action_env GCC_HOST_COMPILER_PATH="/usr/bin/gcc"
build --config=cuda
build --define grpc_no_ares=true
build:opt --copt=-mcpu=power8
build:opt --host_copt=-mcpu=power8
build:opt --define with_default_optimizations=true
build --copt=-DGEMMLOWP_ALLOW_SLOW_SCALAR_FALLBACK
build:mkl --define using_mkl=true
build --define framework_shared_object=true
"#;

#[test]
fn a_cuda_build_of_2_14_gets_its_release_from_the_tree_around_it() {
    let scene = Scene::new();
    let arguments = ["init", "-", "--from", "tree/.tf_configure.bazelrc"];
    scene.write(arguments[3], CUDA_2_14).tfbuild(&arguments).exits(2).says("--tf 2.14.1");

    scene.write("tree/tensorflow/tools/pip_package/setup.py", "_VERSION = '2.14.1'\n");
    let draft = scene.tfbuild(&arguments).succeeds().says("line 8: CLANG_CUDA_COMPILER_PATH").stdout;
    let by_hand = "tensorflow.version = '2.14.1'\nenv.LD_LIBRARY_PATH = '/opt/my libs'
        target = { cpu = 'haswell', python = '3.10' }
        cuda = { path = '/usr/local/cuda-11.8', capabilities = '7.5,8.6' }";
    assert_eq!(planned_answers(&scene, &draft), planned_answers(&scene, by_hand));
    assert!(!draft.contains("[bazel]"), "{draft}");
}

#[test]
fn what_configure_does_not_write_was_declined() {
    let scene = Scene::new();
    let shipped = planned_answers(&scene, "extends = 'tf1.5-ppc64le'\nenv = false");
    assert_eq!(planned_answers(&scene, &Draft::for_release(AC922, "1.5.0").0.text), shipped);

    let without_clang =
        "build --action_env PYTHON_BIN_PATH=\"/usr/bin/python3.11\"\nbuild:opt --copt=-Wno-sign-compare";
    let answers = planned_answers(&scene, &Draft::for_release(without_clang, "2.14").0.text);
    assert_eq!([&answers["TF_NEED_CLANG"], &answers["CC_OPT_FLAGS"]], ["0", "-Wno-sign-compare"]);
}

#[test]
fn lines_that_a_person_added_are_kept_or_listed() {
    let text = "# mine\nbuild --copt=-O3 \\\n  --jobs=4 # fast\nbuild:mine --copt=-g\nimport /etc/rc\nstartup --batch\nbuild \"";
    Draft::for_release(text, "2.14").is("tensorflow.version = '2.14.1'\nbazel.flags = ['--copt=-O3']").omits(
        &[
            "line 2: --jobs",
            "line 4: build:mine",
            "line 5: import",
            "line 6: this line",
            "line 7: this line: a quote is never closed",
        ],
    );
}

#[test]
fn a_flag_that_configure_did_not_derive_is_kept() {
    let text = "build --action_env PYTHON_BIN_PATH=\"/usr/bin/python3\"
        build:opt --cxxopt=-O2 --copt=-O2 --host_cxxopt=-march=native --host_copt=-march=native
        build:opt --cxxopt=-D_GLIBCXX_USE_CXX11_ABI=0 \\ \n --host_copt=-O1";
    let draft: toml::Table = Draft::for_release(text, "1.5.0").0.text.parse().unwrap();
    assert_eq!(
        draft["bazel"]["flags"],
        vec!["--cxxopt=-D_GLIBCXX_USE_CXX11_ABI=0", "--host_copt=-O1"].into()
    );
}
