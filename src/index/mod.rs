//! A folder of wheels as indexes that pip installs from, with a front page. All of it is static files.

mod address;
mod cache;
mod contents;
mod front;
mod grid;
mod newest;
mod pages;
mod scan;
mod simple;
mod unverified;

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::finding::Finding;
use crate::nightly::history::History;
use crate::store::Lock;

use address::Base;
pub use address::set_url;
use scan::Scanner;
use unverified::Allowed;
pub use unverified::Unverified;

/// The hidden folder that holds the lock, the cache and the address.
const STATE: &str = ".tfbuild";

/// What an update left on disk: the JSON of `tfbuild index`.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub page: PathBuf,
    pub indexes: Vec<Index>,
    /// How many wheels were new or changed, and so had to be read.
    pub read: usize,
    /// Each has also gone to the reporter.
    pub findings: Vec<Finding>,
}

/// The index of one variant.
#[derive(Debug, Serialize)]
pub struct Index {
    /// The name of the subfolder; empty for the folder itself.
    pub variant: String,
    pub path: String,
    /// What `--index-url` takes, if the folder's address is known.
    pub url: Option<String>,
    pub projects: Vec<String>,
    pub wheels: usize,
}

/// Brings every page under `root` up to date. Once it returns, none links to a wheel in `withdrawn`.
pub fn update(
    root: &Path,
    withdrawn: &[PathBuf],
    unverified: Unverified,
    reporter: &dyn Reporter,
) -> Result<Summary> {
    if !root.is_dir() {
        return Err(Error::usage(
            format!("{} is not a folder", root.display()),
            "give the folder that holds the wheels, such as dist",
        ));
    }
    write(&std::path::absolute(root)?, withdrawn, unverified, reporter).map_err(|error| {
        error.while_doing(
            format_args!("cannot index {}", root.display()),
            "check that you can write to the folder, and that its disk has room",
        )
    })
}

fn write(
    root: &Path,
    withdrawn: &[PathBuf],
    unverified: Unverified,
    reporter: &dyn Reporter,
) -> Result<Summary> {
    let _lock = Lock::acquire(&root.join(STATE).join("index"), reporter)?;
    let (history, base) = (History::read(root)?, Base::read(root)?);
    let mut scan = Scanner::new(root, withdrawn, Allowed::read(root, unverified)?).scan()?;
    newest::yank_outranking(&mut scan.variants, &history);
    let mut findings = scan.findings;
    let stocked: Vec<_> = scan.variants.iter().filter(|variant| !variant.projects.is_empty()).collect();

    if let Some(page) = stocked.iter().find_map(|variant| simple::foreign_page(variant)) {
        let message =
            format!("{} was not written by tfbuild, and the index would replace it", page.display());
        return Err(Error::usage(message, "move that `simple` folder away, or use another folder"));
    }

    // A file appears before the first link to it, and goes after the last.
    stocked.iter().try_for_each(|variant| simple::publish(variant))?;
    let page = root.join(pages::FILE);
    if pages::is_foreign(&page) {
        let message = format!("{} was not written by tfbuild, and is left as it is", page.display());
        findings.push(Finding::warning("front-page-kept", message).help("move it away to get a front page"));
    } else {
        pages::write(&page, front::render(root, &history, &stocked, &base)?.as_bytes())?;
    }
    scan.variants.iter().try_for_each(simple::sweep)?;

    findings.iter().for_each(|finding| reporter.report(Event::Finding(finding.clone())));
    let indexes = stocked.iter().map(|variant| Index {
        variant: variant.name.to_string_lossy().into_owned(),
        path: variant.simple().to_string_lossy().into_owned(),
        url: base.is_known().then(|| base.join(&variant.index_link())),
        projects: variant.projects.keys().cloned().collect(),
        wheels: variant.wheels().count(),
    });
    Ok(Summary { page, indexes: indexes.collect(), read: scan.read, findings })
}
