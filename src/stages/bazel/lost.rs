//! Archives that Bazel could not download. Its log of repository rules gives their hashes, whoever
//! pinned them and however, so they can be taken from a mirror or at least be named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::progress::FailedDownload;
use crate::error::{Error, Result};
use crate::knowledge::bazel::Feature;
use crate::knowledge::mirrors;
use crate::process::Command;
use crate::stages::Context;
use crate::store::record::Tool;
use crate::store::{self, Missing, WorkDir};
use crate::values::Version;

/// What a search after a failed try has come to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Search {
    /// The next try has an archive that this one lacked.
    Found,
    /// The next try will tell what there is to look for.
    Started,
    Exhausted,
}

pub struct LostArchives<'a> {
    context: &'a Context<'a>,
    /// `None` until a download has failed.
    survey: Option<Survey>,
    /// Each is looked for once. `None` stands for one that was found.
    tried: BTreeMap<FailedDownload, Option<Missing>>,
    missing: Vec<Missing>,
}

struct Survey {
    bazel: Version,
    /// For each further try.
    flags: Vec<String>,
    /// The log has the environment of repository rules, so it must not outlive the step.
    folder: tempfile::TempDir,
}

impl<'a> LostArchives<'a> {
    pub fn new(context: &'a Context<'a>) -> Result<Self> {
        store::remove(&context.work.lost_archives())?;
        Ok(Self { context, survey: None, tried: BTreeMap::new(), missing: Vec::new() })
    }

    pub fn flags(&self) -> &[String] {
        self.survey.as_ref().map_or(&[], |survey| &survey.flags)
    }

    /// Looks for what the last try of `command` could not download.
    pub fn search(&mut self, failed: &BTreeSet<FailedDownload>, command: &Command) -> Result<Search> {
        self.missing.clear();
        if failed.is_empty() {
            return Ok(Search::Exhausted);
        }
        let Some(survey) = &mut self.survey else {
            self.survey = Survey::start(command, &self.context.work)?;
            return Ok(if self.survey.is_some() { Search::Started } else { Search::Exhausted });
        };
        let (log, mut result) = (fs_err::read(survey.log())?, Search::Exhausted);
        for download in failed {
            if !self.tried.contains_key(download) {
                let missing = survey.fetch(download, &log, self.context)?;
                match &missing {
                    Some(missing) => self.context.log.line(&missing.reason)?,
                    None => result = Search::Found,
                }
                self.tried.insert(download.clone(), missing);
            }
            self.missing.extend(self.tried[download].clone());
        }
        Ok(result)
    }

    /// Adds all that is still missing to Bazel's `failure`, and leaves the list for [`left_missing`].
    pub fn report(self, failure: Error) -> Result<Error> {
        let Error::Failed { message, help } = &failure else { return Ok(failure) };
        if self.missing.is_empty() {
            return Ok(failure);
        }
        store::write(&list(&self.context.work), serde_json::to_vec(&self.missing)?)?;
        let lines: String = self.missing.iter().map(|archive| format!("\n    {archive}")).collect();
        let message = format!("{message}\n  neither --mirror nor a known mirror has:{lines}");
        Ok(Error::Failed { message, help: help.clone() })
    }
}

/// The archives for want of which the last Bazel step in `work` failed.
pub fn left_missing(work: &WorkDir) -> Result<Vec<Missing>> {
    let path = list(work);
    Ok(if path.exists() { serde_json::from_slice(&fs_err::read(path)?)? } else { Vec::new() })
}

fn list(work: &WorkDir) -> PathBuf {
    work.lost_archives().join("missing.json")
}

impl Survey {
    /// `None` for a Bazel that keeps no such log.
    fn start(command: &Command, work: &WorkDir) -> Result<Option<Self>> {
        let bazel: Tool = serde_json::from_slice(&fs_err::read(work.tools().join("bazel.json"))?)?;
        fs_err::create_dir_all(work.lost_archives())?;
        let folder = tempfile::tempdir_in(work.lost_archives())?;
        let mut survey = Self { bazel: bazel.version.parse()?, flags: Vec::new(), folder };
        let Some(flag) = Feature::RepositoryLog.flag(&survey.bazel, survey.log().display()) else {
            return Ok(None);
        };
        survey.flags.push(flag);
        // That shows every lost archive in one try. A compile would go on for hours.
        if command.argv.iter().any(|argument| argument == "--nobuild") {
            survey.flags.push("--keep_going".to_owned());
        }
        Ok(Some(survey))
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("repository-rules.log")
    }

    /// Hands the archive to the next try, or says that it is missing.
    fn fetch(&mut self, download: &FailedDownload, log: &[u8], context: &Context) -> Result<Option<Missing>> {
        let (file, sha256) = (download.file_name(), pinned_hash(log, &download.urls));
        let what = Missing::of(file, sha256.as_deref(), &format!("@{}", download.repository));
        let sha256 = sha256.unwrap_or_default();
        let urls = mirrors::candidates(&download.urls, &context.settings.mirror);
        let kept = match context.downloader().pinned(file, &sha256, &urls) {
            Ok(kept) => kept,
            Err(error) => return what.because(error).map(Some),
        };
        // The home's cache is not enough: `vendor` gives Bazel another, and Bazel 7 takes from a cache only
        // what it has put there itself. Archives often share a name, so each gets a folder.
        let folder = self.folder.path().join(sha256);
        store::share(&kept, &folder.join(file))?;
        self.flags.extend(Feature::Distdir.flag(&self.bazel, folder.display()));
        Ok(None)
    }
}

/// The log is protobuf, in which a download is its URLs (field 1), maybe a folder (2), then its sha256 (3).
fn pinned_hash(log: &[u8], urls: &[String]) -> Option<String> {
    let last = regex::escape(urls.last()?);
    let pattern = format!(r"{last}(?s-u:\x12.{{1,2}}[ -~]*)?\x1a\x40([0-9a-fA-F]{{64}})");
    let found = regex::bytes::Regex::new(&pattern).ok()?.captures(log)?;
    Some(String::from_utf8_lossy(&found[1]).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::pinned_hash;

    #[test]
    fn a_download_gets_its_own_hash_and_never_its_neighbour_s() {
        let field =
            |number: u8, text: &str| [&[(number << 3) | 2, text.len() as u8], text.as_bytes()].concat();
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        let log = [
            [field(1, "http://h/unpinned.zip"), field(2, "out"), field(4, "zip")],
            [field(1, "http://h/a.zip.old"), field(2, "a folder of 26 characters."), field(3, &b)],
            [field(1, "http://mirror/a.zip"), field(1, "http://h/a.zip"), field(3, &a)],
        ]
        .concat()
        .concat();
        let hash = |url: &str| pinned_hash(&log, &[url.to_owned()]);
        assert_eq!(hash("http://h/a.zip"), Some(a));
        assert_eq!(hash("http://h/a.zip.old"), Some(b));
        assert_eq!(hash("http://h/unpinned.zip"), None);
    }
}
