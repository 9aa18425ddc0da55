//! `explain` on small logs: each spelling of each kind, ranking, and what logs get wrapped in.

mod running;

use std::collections::BTreeSet;
use std::io::{self, Read};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tfbuild::knowledge::explain::{Explanation, RetryStrategy, codes, explain};

const KILLED: &str = "gcc: fatal error: Killed signal terminated program cc1plus";
const WRAPPER: &str = "ERROR: /w/BUILD:9:1: C++ compilation of rule '//k:conv' failed (Exit 1)";
const UNKNOWN: &str = "conv.cc:3:7: error: 'frobnicate' was not declared in this scope";
/// Everything that a build which works may print, without the line that says it worked.
const NOISE: &str = include_str!("success.log");

fn explained(log: impl AsRef<[u8]>) -> Explanation {
    explain(log.as_ref()).unwrap()
}

fn diagnosed(log: impl AsRef<[u8]>) -> Vec<String> {
    explained(log).diagnoses.into_iter().map(|diagnosis| diagnosis.code).collect()
}

/// Each log of `spellings.txt`, with its code.
fn spellings() -> Vec<(&'static str, String)> {
    let mut cases: Vec<(&str, String)> = Vec::new();
    for section in include_str!("spellings.txt").split("\n== ").skip(1) {
        let (code, logs) = section.split_once('\n').unwrap();
        for line in logs.lines() {
            match line.strip_prefix("... ") {
                Some(rest) => cases.last_mut().unwrap().1 += &format!("\n{rest}"),
                None => cases.push((code, line.to_owned())),
            }
        }
    }
    cases
}

fn assert_spellings_survive(change: impl Fn(&str) -> String) {
    let wrong: Vec<_> = spellings()
        .into_iter()
        .map(|(code, log)| (code, change(&log)))
        .map(|(code, log)| (code, diagnosed(&log), log))
        .filter(|(code, found, _)| found.first().map(String::as_str) != Some(code))
        .map(|(code, found, log)| format!("{code}, not {found:?}: {}", log.lines().last().unwrap()))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn each_line(log: &str, before: &str, after: &str) -> String {
    log.lines().flat_map(|line| [before, line, after]).collect()
}

#[test]
fn every_spelling_gets_its_kind() {
    assert_spellings_survive(str::to_owned);
}

#[test]
fn every_diagnosis_has_a_whole_cause_and_remedy() {
    for (_, log) in spellings() {
        for diagnosis in explained(&log).diagnoses {
            for text in [diagnosis.cause, diagnosis.remedy] {
                assert!(text.ends_with('.') && !text.contains('{'), "{log}: {text}");
            }
        }
    }
}

#[test]
fn spellings_survive_what_logs_are_wrapped_in() {
    for (before, after) in [
        ("", "\r\n"),
        ("[3 / 9] Compiling conv.cc\r", "\r"),
        ("2024-05-06T07:08:09.1234567Z ", "\n"),
        ("\u{feff}[07:08:09] ", "\n"),
        ("#12 34.56 ", "\n"),
        ("> **", "**\n"),
        ("\x1b[1A\x1b[K\x1b[01;31m", "\x1b(B\x1b[m\n"),
    ] {
        assert_spellings_survive(|log| each_line(log, before, after));
    }
}

#[test]
fn spellings_survive_colour_inside_a_message_and_curly_quotes() {
    assert_spellings_survive(|log| log.replace(": ", ":\x1b[m\x1b[K ").replace('\'', "’"));
}

#[test]
fn codes_are_unique_and_all_documented() {
    assert_eq!(codes().collect::<BTreeSet<_>>().len(), codes().count());
    let manual = include_str!("../../../docs/reference.md");
    let missing: Vec<_> = codes().filter(|code| !manual.contains(&format!("`{code}`"))).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_noise_of_a_working_build_is_no_failure() {
    assert_eq!(explained(NOISE), Explanation::default());
    assert_eq!(explained(""), Explanation::default());
}

#[test]
fn noise_does_not_explain_an_unknown_failure() {
    let explanation = explained(format!("{NOISE}{WRAPPER}\n{UNKNOWN}\n"));
    assert_eq!(explanation.diagnoses, []);
    assert_eq!(explanation.first_error.unwrap().line, UNKNOWN);
}

#[test]
fn success_clears_what_came_before_it_only() {
    let recovered = format!("{KILLED}\nINFO: Build completed successfully, 9 total actions\n");
    assert_eq!(explained(&recovered), Explanation::default());
    assert_eq!(diagnosed(recovered + "Illegal instruction\n"), ["illegal-instruction"]);
    assert_eq!(diagnosed(format!("{KILLED}\nSuccessfully installed six-1.16.0")), ["compiler-oom"]);
}

#[test]
fn a_package_that_was_then_downloaded_explains_nothing() {
    let log = "ERROR: No matching distribution found for six\nSuccessfully downloaded six\n";
    assert_eq!(explained(log), Explanation::default());
    let explanation = explained(format!("{log}{UNKNOWN}"));
    assert_eq!(explanation.diagnoses, []);
    assert_eq!(explanation.first_error.unwrap().line, UNKNOWN);
}

#[test]
fn a_dead_mirror_does_not_explain_another_repository() {
    let log = "WARNING: Download from https://mirror.bazel.build/z.tgz failed: GET returned 404
ERROR: An error occurred during the fetch of repository 'local_config_rocm':";
    assert_eq!(diagnosed(log), [""; 0]);
}

#[test]
fn context_counts_only_nearby() {
    let warning = "WARNING: Download from https://a.example/z.tgz failed: Read timed out";
    let error = "ERROR: An error occurred during the fetch of repository 'zlib':";
    for (first, second) in [(warning, error), (error, warning)] {
        let apart = |lines| diagnosed(format!("{first}{}{second}", "\n".repeat(lines)));
        assert_eq!(apart(40), ["download-interrupted"]);
        assert_eq!(apart(41), [""; 0]);
    }
}

#[test]
fn diagnoses_go_by_rank_and_then_by_line() {
    let log = "a.cc:1:10: fatal error: json/json.h: No such file or directory
ImportError: No module named mock
nvcc fatal   : Unsupported gpu architecture 'compute_30'
a.S:7: Error: no such instruction: `shlx'
a.S:8: Error: no such instruction: `mulx'
ERROR: I/O error: No space left on device";
    let best_first = ["disk-full", "unsupported-gpu-arch", "assembler-too-old", "python-module-missing"];
    assert_eq!(diagnosed(log), best_first);
}

#[test]
fn a_line_gets_one_diagnosis() {
    assert_eq!(diagnosed("/usr/bin/env: 'python': No such file or directory"), ["python-not-found"]);
}

#[test]
fn the_first_error_is_the_tools_own_if_there_is_one() {
    let first_error = |log: &str| explained(log).first_error.unwrap().line;
    let undefined = "conv.o: undefined reference to `frobnicate()'";
    let linker = "collect2: error: ld returned 1 exit status";
    assert_eq!(first_error(&format!("{WRAPPER}\n{undefined}\n{linker}")), undefined);
    assert_eq!(first_error(&format!("{UNKNOWN}\n{KILLED}\n{WRAPPER}")), UNKNOWN);
    assert_eq!(first_error(&format!("{WRAPPER}\n{linker}")), WRAPPER);
    assert_eq!(first_error(&format!("{WRAPPER}\nIllegal instruction")), "Illegal instruction");
    let python = "ImportError: Traceback (most recent call last):\n  raise KeyError(k)\nKeyError: 'k'";
    assert_eq!(first_error(python), "KeyError: 'k'");
}

#[test]
fn remedies_name_what_the_log_names() {
    let remedy = |log: &str| explained(log).diagnoses.remove(0).remedy;
    assert!(remedy("No module named 'keras_preprocessing.text'").contains("`keras_preprocessing`"));
    let offsetof = "upb.c:1:1: error: defining a type within 'offsetof' is a C23 extension";
    assert!(remedy(&format!("{offsetof} [-Werror,-Wc23-extensions]")).contains("-Wno-c23-extensions"));
    assert!(remedy(offsetof).contains("-Wno-gnu-offsetof-extensions"));
}

#[test]
fn only_failures_that_may_pass_are_retried() {
    let retry = |log: &str| explained(log).diagnoses[0].retry;
    assert_eq!(retry(KILLED), Some(RetryStrategy::FewerJobs));
    assert_eq!(retry("Server terminated abruptly (error code: 14)"), Some(RetryStrategy::FewerJobs));
    assert_eq!(retry("Failed to download repository @z: download is disabled."), None);
    for (reason, expected) in [
        ("GET returned 502 Bad Gateway", Some(RetryStrategy::AfterPause)),
        ("Connection reset", Some(RetryStrategy::AfterPause)),
        ("connect timed out", Some(RetryStrategy::AfterPause)),
        ("GET returned 404 Not Found", None),
        ("Checksum was 11aa but wanted 22bb", None),
        ("PKIX path building failed", None),
    ] {
        let log = format!(
            "WARNING: Download from https://a.example/z.tgz failed: Read timed out
ERROR: Error downloading [https://a.example/z.tgz, https://b.example/z.tgz] to /o/z.tgz: {reason}"
        );
        assert_eq!(retry(&log), expected, "{reason}");
    }
}

#[test]
fn json_has_the_cleaned_line_and_its_number() {
    let log = "one\r\ntwo\rstill two\n07:08:09 \x1b[31mgcc: \x1b]8;;https://a.example\x07fatal\x1b]8;;\x1b\\ \
               error: Killed signal terminated program\tcc1plus\x1b[m\r\n";
    let json = serde_json::to_value(explained(log)).unwrap();
    let diagnosis = &json["diagnoses"][0];
    assert_eq!(diagnosis["code"], "compiler-oom");
    assert_eq!(diagnosis["retry"], "fewer-jobs");
    assert_eq!((&diagnosis["line"], &diagnosis["line_number"]), (&KILLED.into(), &3.into()));
    assert_eq!(json["first_error"], serde_json::json!({ "line": KILLED, "line_number": 3 }));
}

#[test]
fn a_message_is_found_anywhere_in_a_huge_line() {
    // The log is read in blocks of this size.
    let block = 256 * 1024;
    for before in [0, block - 30, 2 * block + 7] {
        let log = format!("\n{} {KILLED} {}", "x".repeat(before), "é".repeat(2000));
        let diagnosis = explained(log).diagnoses.remove(0);
        assert!(diagnosis.line.contains(KILLED) && diagnosis.line.len() < 1100, "{before}");
        assert_eq!(diagnosis.line_number, 2);
    }
}

#[test]
fn lines_are_counted_across_blocks() {
    let log = "INFO: From Compiling conv.cc\n".repeat(20_000) + KILLED;
    assert_eq!(explained(log).diagnoses[0].line_number, 20_001);
}

#[test]
fn a_read_error_is_returned() {
    let folder = fs_err::File::open(env!("CARGO_MANIFEST_DIR")).unwrap();
    let error = explain(KILLED.as_bytes().chain(folder)).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::IsADirectory);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arbitrary_bytes_neither_hide_a_failure_nor_shift_its_line(
        before in prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(b"\x1b[]\n\r".to_vec())], 0..400),
        after in prop::collection::vec(any::<u8>(), 0..400),
    ) {
        let log = [&before, b"\n".as_slice(), KILLED.as_bytes(), b"\n", &after].concat();
        let diagnosis = explained(log).diagnoses.remove(0);
        let line_number = before.split(|&byte| byte == b'\n').count() as u64 + 1;
        prop_assert_eq!((diagnosis.line.as_str(), diagnosis.line_number), (KILLED, line_number));
    }
}
