//! Downloads a tree's pinned archives into Bazel's repository cache. Old Bazel knows no mirrors of
//! ours and has no `--distdir`, but every version looks in that cache first.

use std::collections::BTreeSet;

use super::Context;
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::knowledge::mirrors;
use crate::probe::archives;

pub fn run(skip: &[String], context: &Context) -> Result<()> {
    let mut seen = BTreeSet::new();
    let mut missing = String::new();
    let archives = archives::in_tree(&context.work.tree());
    for archive in
        archives.iter().filter(|archive| !skip.contains(&archive.name) && seen.insert(&archive.sha256))
    {
        let urls = mirrors::candidates(&archive.urls, &context.settings.mirror);
        match context.downloader().pinned(archive.file_name(), &archive.sha256, &urls) {
            Ok(_) => {}
            Err(Error::Failed { message, .. }) => {
                context.log.line(&message)?;
                missing += &format!(
                    "\n    {} for @{} (sha256 {})",
                    archive.file_name(),
                    archive.name,
                    archive.sha256
                );
            }
            Err(other) => return Err(other),
        }
    }
    // A tree also pins archives for Android, Windows and its tests; Bazel tells which are needed.
    if !missing.is_empty() {
        context.find(
            Finding::warning(
                "download-dead-url",
                format!("no known address has these archives, which this build may need:{missing}"),
            )
            .help("put them in a folder and pass --distdir, or name a mirror with --mirror"),
        );
    }
    Ok(())
}
