use proptest::prelude::*;
use tfbuild::ops::init::{InitRequest, draft_from};

use super::{Draft, planned_answers};
use crate::support::Scene;

const AC922: &str = include_str!("ac922.sh");
const V2_14: &str = "tensorflow.version = '2.14.1'";

#[test]
fn the_ac922s_script_gives_the_answers_of_the_shipped_recipe() {
    let scene = Scene::new();
    let run = scene.write("build.sh", AC922).tfbuild(&["init", "--from", "build.sh"]).succeeds();
    run.says("line 13: PYTHON_BIN_PATH: it uses the output of a command");
    scene.tfbuild(&["check", "tfbuild.toml"]).succeeds();
    let draft = scene.read("tfbuild.toml");
    assert_eq!(planned_answers(&scene, &draft), planned_answers(&scene, "extends = 'tf1.5-ppc64le'"));
    insta::assert_snapshot!(draft);
}

#[test]
fn a_script_from_windows_reads_the_same() {
    let from_windows = format!("\u{feff}{}", AC922.replace('\n', "\r\n"));
    assert_eq!(Draft::of(&from_windows).0.text, Draft::of(AC922).0.text);
}

#[test]
fn values_are_what_bash_makes_of_them() {
    let scene = Scene::new();
    for value in [
        r#"a\ b'c  $d'"e $A ${A}f \$g #h"#.to_owned() + "\"",
        "${UNSET:-/x/$A}:${A:+y}:${EMPTY:-z}:${EMPTY-w}${UNSET:+v}".to_owned(),
        "${UNSET:-${UNSET:-\"p q\"}}".to_owned(),
        "/a\\\n/b#c # d".to_owned(),
        "~/bin:~/lib".to_owned(),
        "first; PROTOC+=$A".to_owned(),
        "é$ && true".to_owned(),
    ] {
        let script = format!("A='1 2'; EMPTY=\nexport PROTOC={value}\n");
        let expected = scene.sh(&format!("{script}printf %s \"$PROTOC\""));
        Draft::for_release(&script, "2.14").is(&format!("{V2_14}\nenv.PROTOC = '{expected}'"));
    }
}

#[test]
fn nothing_is_run_and_what_needs_running_is_listed() {
    let scene = Scene::new();
    let mark = scene.path("ran").display().to_string();
    let script = format!(
        "export TF_NEED_CUDA=1 TF_CUDA_VERSION=$(touch {mark}; echo ')')
        export TF_CUDNN_VERSION=`touch {mark}`
        export CUDA_TOOLKIT_PATH=$ROOT/cuda
        if [ -f x ]; then
          export TF_NEED_CUDA=0; touch {mark}
        fi
        [ -d y ] && export TF_NEED_TENSORRT=1
        case $1 in (a|b) CC=clang ;; *) make ;; esac
        setup() {{ export TF_NEED_ROCM=1; }}
        cat > notes <<'END'
        export TF_NEED_ROCM=1 it's
        END
        export COLOUR=red
        source ./more.sh
        printf 'y\\n' | ./configure || exit 1
        export TF_CUDA_COMPUTE_CAPABILITIES=8.6"
    );
    Draft::for_release(&script, "2.14").is(&format!("{V2_14}\n[cuda]")).omits(&[
        "line 1: TF_CUDA_VERSION: it uses the output of a command",
        "line 2: TF_CUDNN_VERSION: it uses the output of a command",
        "line 3: CUDA_TOOLKIT_PATH: it uses $ROOT",
        "line 4: `if`",
        "line 5: TF_NEED_CUDA: it depends on a condition",
        "line 7: TF_NEED_TENSORRT: it depends on a condition",
        "line 8: CC: it depends on a condition",
        "line 8: `case`",
        "line 9: TF_NEED_ROCM: it is inside a function",
        "line 9: a function",
        "line 10: cat",
        "line 13: COLOUR: tfbuild does not know this variable",
        "line 14: source",
        "line 15: the answers on the input of ./configure",
        "line 16: TF_CUDA_COMPUTE_CAPABILITIES: it is set after ./configure",
    ]);
    assert!(!scene.path("ran").exists());
}

#[test]
fn no_secret_reaches_the_recipe_or_the_terminal() {
    let scene = Scene::new();
    let script = "export API_TOKEN=hunter1 OTHER=hunter2
        export https_proxy=http://me:hunter3@proxy:3128 PROTOC=/a/$API_TOKEN CPATH=https://me:hunter4@host/x
        curl -u me:hunter5 https://example.org
        git clone -b v2.14.1 https://me:hunter6@example.org/us/tensorflow.git
        bazel build --remote_header x-key=hunter7 --action_env=DB_PASSWORD=hunter8 --copt=-O2 --copt=-DKEY=$1hunter9";
    let run = scene.write("build.sh", script).tfbuild(&["init", "-", "--from=build.sh"]).succeeds();
    assert!(!run.stdout.contains("hunter"), "{}", run.stdout);
    let keys = "tensorflow.git = 'https://example.org/us/tensorflow.git'\nbazel.flags = ['--copt=-O2']";
    super::assert_same_keys(&run.stdout, &format!("{V2_14}\n{keys}"));
    run.never_says("hunter").says("line 1: API_TOKEN: it holds a secret").says("line 5: --action_env");
}

#[test]
fn the_source_is_tensorflows_checkout_and_not_another_projects() {
    let clone = "git clone https://github.com/tensorflow/tensorflow.git";
    for (script, expected) in [
        (format!("{clone} --depth 1 --branch=v2.9.3 tf"), "version = '2.9.3'"),
        ("V=2.18.0-rc1; git -C tensorflow checkout tags/v$V".to_owned(), "version = '2.18.0rc1'"),
        (format!("{clone} && cd tensorflow && git checkout -b mine origin/r2.14"), "ref = 'r2.14'"),
        (format!("{clone} -b master"), "ref = 'master'"),
        ("git checkout v2.9.3; git checkout -- WORKSPACE; git checkout .".to_owned(), "version = '2.9.3'"),
        (
            "git checkout v2.9.3; git clone https://example.org/bazel; (cd bazel; git checkout 5.0.0; bazel build //src:bazel)".to_owned(),
            "version = '2.9.3'",
        ),
        (
            "git clone https://github.com/NVIDIA/tensorflow.git -b r1.15.5+nv21.08".to_owned(),
            "git = 'https://github.com/NVIDIA/tensorflow.git'\nref = 'r1.15.5+nv21.08'",
        ),
    ] {
        Draft::of(&script).is(&format!("[tensorflow]\n{expected}"));
    }
    Draft::for_release("git checkout 0a1b2c3d", "2.14").is(&format!("{V2_14}\ntensorflow.ref = '0a1b2c3d'"));
    Draft::for_release("git checkout v2.9.3", "2.14").is(V2_14).omits(&["line 1: the checkout of v2.9.3"]);
}

#[test]
fn a_bazel_line_gives_flags_targets_and_the_processor() {
    let script = "FLAGS='-c opt --config monolithic'
        bazel --output_base=/big build $FLAGS --jobs $(nproc) --copt -march=nehalem --define a=b \\
          --linkopt='-Wl,-x --y' --verbose_failures tensorflow/lite/c:tensorflowlite_c //tensorflow:libtensorflow.so
        bazel build //tensorflow:other";
    let expected = r#"target = { arch = "x86_64", cpu = "nehalem" }
        bazel.flags = ["--config=monolithic", "--define=a=b", "'--linkopt=-Wl,-x --y'", "--verbose_failures"]
        bazel.targets = ["//tensorflow/lite/c:tensorflowlite_c", "//tensorflow:libtensorflow.so"]"#;
    Draft::for_release(script, "2.14").is(&format!("{V2_14}\n{expected}")).omits(&[
        "line 2: --jobs",
        "line 2: --output_base",
        "line 4: a second `bazel build`",
    ]);
}

#[test]
fn answers_become_the_keys_of_their_release() {
    for (release, script, expected) in [
        (
            "2.18.1",
            "HERMETIC_PYTHON_VERSION=3.10 bazel build --config=cuda --config=cuda_wheel --repo_env=WHEEL_NAME=mine \
             --repo_env HERMETIC_CUDA_VERSION=12.5.1 //tensorflow/tools/pip_package:wheel",
            "target.python = '3.10'\ncuda.version = '12.5.1'\nwheel.name = 'mine'",
        ),
        (
            "2.9.3",
            "export TF_CUDA_VERSION=11 TF_CUDA_PATHS=/opt/cudnn,/usr/local/cuda-11.2,/usr TF_NCCL_VERSION=
             export TF_NEED_TENSORRT=yes TF_TENSORRT_VERSION=7 GCC_HOST_COMPILER_PATH=/usr/bin/gcc-9",
            "cuda = { version = '11.2', path = '/usr/local/cuda-11.2', cudnn_path = '/opt/cudnn', tensorrt = '7' }
             toolchain.compiler = 'gcc-9'",
        ),
        (
            "2.14.1",
            "TF_NEED_CLANG=0 CC_OPT_FLAGS='-mavx2 -mfma' $PYTHON configure.py",
            "target.arch = 'x86_64'\ntoolchain.compiler = 'gcc'\nconfigure.CC_OPT_FLAGS = '-mavx2 -mfma'",
        ),
    ] {
        let draft = Draft::for_release(script, release).is(&format!("tensorflow.version = '{release}'\n{expected}"));
        assert!(!draft.0.findings.iter().any(|finding| finding.is_error()), "{:?}", draft.0.findings);
    }
}

#[test]
fn answers_without_effect_and_invalid_ones_are_listed() {
    let script =
        "TF_NEED_GCP=0\nTF_NEED_CUDA=0\nTF_CUDA_VERSION=11.8\nTF_NEED_ROCM=perhaps\nTF_PYTHON_VERSION=three";
    Draft::for_release(script, "2.14").is(V2_14).omits(&[
        "line 1: TF_NEED_GCP: TensorFlow 2.14.1 does not read it",
        "line 3: TF_CUDA_VERSION: this is a build without CUDA",
        "line 4: `configure.TF_NEED_ROCM`",
        "line 5: `target.python`: `three` is not a version",
    ]);
}

#[test]
fn the_other_options_override_the_file() {
    let script = "git checkout v2.9.3; export TF_PYTHON_VERSION=3.9 CC_OPT_FLAGS='-march=native -O3'
        export TF_NEED_CUDA=1 TF_CUDA_COMPUTE_CAPABILITIES=7.0";
    let request = |gpu: &str| InitRequest {
        gpus: vec![gpu.to_owned()],
        cpu: Some("Core i5-4570".to_owned()),
        python: Some("3.10".to_owned()),
        ..InitRequest::default()
    };
    let common = "tensorflow.version = '2.9.3'\nbazel.flags = ['--copt=-O3']
        target = { arch = 'x86_64', cpu = 'x86-64-v3', python = '3.10' }";
    Draft::with(script, request("RTX 3090")).is(&format!("{common}\ncuda.gpus = ['RTX 3090']"));
    Draft::with(script, request("none")).is(common);
}

#[test]
fn a_build_that_cannot_work_is_written_and_refused() {
    let scene = Scene::new();
    scene.write("build.sh", "export TF_CUDA_VERSION=11.0 TF_CUDA_COMPUTE_CAPABILITIES=8.6");
    scene.tfbuild(&["init", "--from=build.sh", "--tf=2.4"]).exits(3).says("error[unsupported-gpu-arch]");
    assert!(scene.read("tfbuild.toml").contains("capabilities = [\"8.6\"]"));
    scene.tfbuild(&["init", "--from=build.sh", "--tf=2.4"]).exits(2).says("already exists");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_recipe_or_a_usage_error(
        text in r#"(export |PROTOC=|CC_OPT_FLAGS=|bazel build |git checkout |git clone |if |fi|<<|\$\{|:-|--copt|[-a1é=~/ \n\r$(){}'"`\\#;&|<>]){0,25}"#
    ) {
        let scene = Scene::new();
        let request = InitRequest { tensorflow: Some("2.14".to_owned()), ..InitRequest::default() };
        match draft_from(&scene.write("file", format!("TF_NEED_CUDA=0\n{text}")).path("file"), &request) {
            Ok(draft) => prop_assert!(draft.text.parse::<toml::Table>().is_ok(), "{}", draft.text),
            Err(error) => prop_assert!(error.exit_status() == 2 && error.to_string().contains("never closed"), "{error}"),
        }
    }
}

#[test]
fn only_the_checkout_that_is_built_gives_the_release() {
    for (rest, listed) in [
        (
            "bazel build //tensorflow/tools/pip_package:build_pip_package\ngit checkout master",
            &["line 3: git"][..],
        ),
        ("exit 0\ngit checkout v2.4.0", &["line 3: git"]),
        (
            "git clone https://host/bazel\ncd bazel; cd src\ngit checkout 5.1.0",
            &["line 2: git", "line 4: git"],
        ),
        ("git checkout WORKSPACE", &["line 2: git checkout"]),
    ] {
        Draft::of(&format!("git checkout v2.14.1\n{rest}\n")).is(V2_14).omits(listed);
    }
}

#[test]
fn a_command_that_writes_a_file_is_listed() {
    let script =
        "echo 'build --copt=-mavx2' >> .bazelrc\nprintf x | tee -a a.h\necho ok >&2; echo > /dev/null
        ./configure | tee configure.log\nbazel build //a/... -- -//a/java/... | tee build.log";
    let expected = format!("{V2_14}\nbazel.targets = ['//a/...']");
    Draft::for_release(script, "2.14").is(&expected).omits(&[
        "line 1: echo",
        "line 2: tee",
        "line 5: -//a/java/...",
    ]);
}

#[test]
fn spaces_after_a_backslash_change_nothing() {
    let script = "bazel build --config=monolithic \\\n  --copt=-O2\\\n  //a:b";
    let text = |script: &str| Draft::for_release(script, "2.14").0.text;
    assert_eq!(text(&script.replace("\\\n", "\\ \t\n")), text(script));
}

#[test]
fn the_rest_of_a_broken_command_is_listed_without_its_text() {
    for rest in ["--action_env=A_TOKEN=hunter1", "me:hunter2", "x-key=a/hunter3", "https://me:hunter4@host"] {
        let script = format!("bazel build //a:b \\\n# --copt=-g \\\n{rest}\ntest -e x && {rest}");
        let draft = Draft::for_release(&script, "2.14")
            .omits(&["line 3: this line: it may be the rest of", "line 4: a command"]);
        assert!(!draft.0.text.contains("hunter"), "{}", draft.0.text);
    }
    for script in [
        "bazel build //a:b\ntwine upload -p \\\n  # the token\n  pypi-hunter6 dist/*",
        "bazel build --remote_header=Authorization=Basic me:hunter7 //a:b",
        "OPTS=\"--remote_header='Authorization=Bearer hunter8'\"; bazel build $OPTS //a:b",
    ] {
        let draft = Draft::for_release(script, "2.14").is(&format!("{V2_14}\nbazel.targets = ['//a:b']"));
        assert!(!draft.0.text.contains("hunter"), "{}", draft.0.text);
    }
    let draft =
        Draft::for_release("bazel build --action_env https_proxy=me:hunter5@proxy:3128 //a:b", "2.14");
    assert!(!draft.omits(&["line 1: --action_env: it holds a secret"]).0.text.contains("hunter"));
}

#[test]
fn an_assignment_after_a_question_is_conditional() {
    for question in
        ["DEBUG=false; $DEBUG", "nvidia-smi >/dev/null", "ls /dev/nvidia0 && echo found", "ptxas --version"]
    {
        let script = format!("TF_NEED_ROCM=0\n{question} && export TF_NEED_CUDA=1");
        let text = Draft::for_release(&script, "2.14").is(V2_14).0.text;
        assert!(text.contains("line 2: TF_NEED_CUDA: it depends on a condition"), "{text}");
    }
    for action in ["cd tensorflow", "sudo apt-get install -y git", "ldconfig", "A=1", "GPU=true; $GPU"] {
        let script = format!("{action} && export TF_NEED_CUDA=1 && ./configure");
        Draft::for_release(&script, "2.14").is(&format!("{V2_14}\n[cuda]"));
    }
}

#[test]
fn the_packaging_script_s_options_are_translated_or_listed() {
    let script = "./bazel-bin/tensorflow/tools/pip_package/build_pip_package --nightly_flag --project_name mine /tmp/pkg";
    Draft::for_release(script, "2.14")
        .is(&format!("{V2_14}\nwheel.name = 'mine'"))
        .omits(&["line 1: --nightly_flag"]);
}

#[test]
fn a_target_is_made_absolute_or_listed() {
    let draft =
        |arguments: &str| Draft::for_release(&format!("TF_NEED_CUDA=0 bazel build {arguments}"), "2.14");
    draft("tensorflow/tools/pip_package/build_pip_package").is(V2_14).omits(&[]);
    draft("tensorflow/lite/c").is(V2_14).omits(&["line 1: tensorflow/lite/c: only the tree tells"]);
    draft("//tensorflow:libtensorflow{,_cc}.so")
        .is(V2_14)
        .omits(&["line 1: an argument of `bazel build`: it uses a brace"]);
    let expected = "bazel = { flags = ['--keep_going', '-s'], targets = ['//tools/a:b', '//tools/...'] }";
    draft("--keep_going c:tensorflowlite_c")
        .omits(&["line 1: an argument of `bazel build`: it is not a label"]);
    draft("--keep_going tools/a:b -s tools/...").is(&format!("{V2_14}\n{expected}"));
}

#[test]
fn only_the_last_configure_before_the_build_takes_answers() {
    let script = "cd opencv; ./configure; cd ../tensorflow
        TF_NEED_CUDA=1 ./configure; (cd ../patchelf; ./configure --prefix=/usr)
        bazel build //tensorflow/tools/pip_package:build_pip_package
        ./configure";
    Draft::for_release(script, "2.14")
        .is(&format!("{V2_14}\n[cuda]"))
        .omits(&["line 1: configure: only the last", "line 2: configure: it is for another project"]);
}

#[test]
fn a_later_build_does_not_name_the_wheel() {
    let build = "bazel build //tensorflow/tools/pip_package:build_pip_package";
    let package = "build_pip_package --project_name other /tmp/pkg";
    for between in [build, "build_pip_package /tmp/pkg"] {
        let draft = Draft::for_release(&format!("{build}\n{between}\n{package}"), "2.14").is(V2_14);
        assert!(draft.0.text.contains("line 3: build_pip_package"), "{}", draft.0.text);
    }
}

#[test]
fn optimization_flags_count_only_with_config_opt() {
    let draft = |flag: &str| {
        let script = format!(
            "export CC_OPT_FLAGS=-march=nehalem\nbazel build {flag} //tensorflow/tools/pip_package:build_pip_package"
        );
        Draft::for_release(&script, "2.14")
    };
    draft("-c opt").is(V2_14).omits(&["line 1: CC_OPT_FLAGS: it has no effect without --config=opt"]);
    draft("--config opt").is(&format!("{V2_14}\ntarget = {{ arch = 'x86_64', cpu = 'nehalem' }}"));
}
