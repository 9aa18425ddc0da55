//! Every kind of source becomes a commit in the one mirror, so that everything after is one path.

mod checkout;
pub mod debian;
mod fetch;
mod import;
mod repository;
pub mod unpack;

use git2::{Oid, Repository};

pub use repository::replace_repository;

use super::Context;
use crate::error::Result;
use crate::probe::tree::Tree;
use crate::recipe::Source;
use crate::store::{self, Home, Lock};

/// A commit in the mirror.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: Oid,
    /// The tag or branch that it was asked for by.
    name: Option<String>,
}

/// Gets `source` into the mirror, unless it is there.
pub fn acquire(source: &Source, context: &Context) -> Result<Commit> {
    if let Some((_, commit)) = context.commits.borrow().iter().find(|(known, _)| known == source) {
        return Ok(commit.clone());
    }
    let _lock = Lock::acquire(&context.home.mirror(), context.reporter)?;
    let mirror = open_mirror(&context.home)?;
    let imported = |id| Commit { id, name: None };
    let commit = match source {
        Source::Git { git, reference, commit } => {
            fetch::git(&mirror, git, reference, commit.as_deref(), context)?
        }
        Source::Folder { path } => imported(import::folder(&mirror, path)?),
        Source::Archive { url, sha256 } => {
            let name = url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or(url);
            imported(import::archive(&mirror, name, sha256, || Ok(vec![url.clone()]), context)?)
        }
        Source::Debian { debian, file, sha256 } => imported(import::archive(
            &mirror,
            file,
            sha256,
            || debian::pool_urls(debian, file, context.settings),
            context,
        )?),
    };
    context.commits.borrow_mut().push((source.clone(), commit.clone()));
    Ok(commit)
}

pub fn read_tree(commit: &Commit, home: &Home) -> Result<Tree> {
    Tree::read(&Repository::open_bare(home.mirror())?, commit.id)
}

fn open_mirror(home: &Home) -> Result<Repository> {
    // Objects are named by their hash already; checking it on every read doubles a checkout's time.
    git2::opts::strict_hash_verification(false);
    Ok(Repository::open_bare(home.mirror()).or_else(|_| Repository::init_bare(home.mirror()))?)
}

/// Checks `source` out as the build's tree, and clears what an earlier build left around it.
/// Bazel's output stays.
pub fn start_afresh(source: &Source, context: &Context) -> Result<()> {
    let (commit, work) = (acquire(source, context)?, &context.work);
    work.claim()?;
    for folder in [work.tools(), work.tmp(), work.user_home(), work.raw_wheel()] {
        store::clear(&folder)?;
    }
    // Steps that download still need the user's credentials and package index.
    for file in [".netrc", ".pip", ".config/pip"] {
        if let Some(own) = dirs::home_dir().map(|home| home.join(file)).filter(|own| own.exists()) {
            store::link(&work.user_home().join(file), &own)?;
        }
    }
    context.status(format!("checking out {:.12}", commit.id.to_string()));
    let version = read_tree(&commit, &context.home)?.version();
    let tag = commit.name.clone().or_else(|| Some(version?.tag())).unwrap_or_else(|| "source".to_owned());
    checkout::checkout(&context.home, commit.id, None, &work.tree(), &tag)?;
    // A folder that was once configured by hand brings these along.
    for stale in [".tf_configure.bazelrc", "bazel-bin", "bazel-out", "bazel-genfiles", "bazel-testlogs"] {
        store::remove(&work.tree().join(stale))?;
    }
    Ok(())
}

pub fn check_out_beside(name: &str, source: &Source, context: &Context) -> Result<()> {
    let folder = context.work.tree().with_file_name(name);
    checkout::checkout(&context.home, acquire(source, context)?.id, None, &folder, "source")
}

/// The author of what tfbuild commits and tags. It is fixed, so that equal trees give equal commits.
fn signature() -> Result<git2::Signature<'static>> {
    Ok(git2::Signature::new("tfbuild", "tfbuild@localhost", &git2::Time::new(946_684_800, 0))?)
}
