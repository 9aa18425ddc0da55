//! Makes a patch for `tensorflow.patches` from the user's edits.
//!
//! The user edits a configured tree, but the patch is applied before `configure` runs. So the edits are moved
//! onto the tree as it was at that point.

use std::path::{Path, PathBuf};

use git2::build::TreeUpdateBuilder;
use git2::{DiffFile, FileMode, Oid, Repository, Tree};

use super::edits;
use crate::base::error::Result;
use crate::base::values::regex;

/// What editors and GNU patch leave beside a file.
const LEFTOVERS: &str = r"(~|\.orig|\.rej)$|(^|/)(\.[^/]*\.sw[a-p]|\.?#[^/]*)$";
/// What a user saves at the top of the tree while working there.
const NOTES: &str = r"^([^/]*\.(patch|diff|log)|nohup\.out)$";
/// The usual place for private Bazel settings, such as credentials.
const USER_BAZELRC: &str = ".bazelrc.user";
/// What `configure` writes, even if the user runs it.
const CONFIGURE_OUTPUTS: [&str; 2] = [".tf_configure.bazelrc", "tools/python_bin_path.sh"];
/// `configure` and tfbuild only append to this file, so the user's changes can be told from theirs.
const BAZELRC: &str = ".bazelrc";

pub struct RecipePatch {
    pub patch: Vec<u8>,
    /// The edited files that are not in the patch, sorted by reason.
    pub left_out: Vec<(LeftOutReason, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOutReason {
    /// `configure` writes the file.
    Generated,
    /// It is a new patch or log.
    Note,
    /// It may hold credentials.
    Private,
}

/// Writes nothing but git objects. `ignored` is a file to leave out.
pub fn make(folder: &Path, ignored: Option<&Path>) -> Result<RecipePatch> {
    let repository = Repository::open(folder)?;
    let (configured, now) = edits::baseline_and_current(&repository, folder)?;
    let patched = repository.find_tree(edits::before_configure(folder).unwrap_or(configured))?;
    let (configured, now) = (repository.find_tree(configured)?, repository.find_tree(now)?);
    let root = folder.canonicalize()?;

    let (mut update, mut removed) = (TreeUpdateBuilder::new(), TreeUpdateBuilder::new());
    let mut left_out = Vec::new();
    for delta in repository.diff_tree_to_tree(Some(&configured), Some(&now), None)?.deltas() {
        let (old, new) = (delta.old_file(), delta.new_file());
        let path = new.path().expect("every change has a path");
        let is_leftover =
            regex!(LEFTOVERS).is_match(&path.to_string_lossy()) || ignored == Some(&root.join(path));
        let is_new = id_in(&configured, path).is_none();
        if is_new && is_leftover {
            continue;
        }
        if is_new && regex!(NOTES).is_match(&path.to_string_lossy()) {
            left_out.push((LeftOutReason::Note, path.to_owned()));
            continue;
        }
        if path == Path::new(USER_BAZELRC) {
            left_out.push((LeftOutReason::Private, path.to_owned()));
            continue;
        }
        let contents = match id_in(&patched, path) == id_in(&configured, path) {
            _ if CONFIGURE_OUTPUTS.iter().any(|output| path == Path::new(output)) => None,
            true => Some(new.id()),
            false => without_appended_lines(&repository, id_in(&patched, path), &old, &new)?,
        };
        match contents {
            None => left_out.push((LeftOutReason::Generated, path.to_owned())),
            Some(_) if new.mode() == FileMode::Unreadable => _ = removed.remove(path),
            Some(id) => _ = update.upsert(path, id, new.mode()),
        }
    }
    // Removals come first, since a file may have become a folder or a link.
    let remaining = repository.find_tree(removed.create_updated(&repository, &patched)?)?;
    let edited = update.create_updated(&repository, &remaining)?;
    let mut patch = Vec::new();
    edits::write_diff(&repository, patched.id(), edited, &mut patch)?;
    left_out.sort_by_key(|(reason, _)| *reason);
    Ok(RecipePatch { patch, left_out })
}

fn id_in(tree: &Tree, path: &Path) -> Option<Oid> {
    tree.get_path(path).ok().map(|entry| entry.id())
}

/// The user's `.bazelrc` without what the configure stage appended, if that is still there in one piece.
fn without_appended_lines(
    repository: &Repository,
    patched: Option<Oid>,
    configured: &DiffFile,
    edited: &DiffFile,
) -> Result<Option<Oid>> {
    let read = |id: Oid| repository.find_blob(id).map(|blob| blob.content().to_vec()).unwrap_or_default();
    let (before, after, mut text) =
        (patched.map(read).unwrap_or_default(), read(configured.id()), read(edited.id()));
    let appended = after.strip_prefix(&*before).filter(|_| edited.path() == Some(Path::new(BAZELRC)));
    let found = appended.and_then(|appended| Some((memchr::memmem::rfind(&text, appended)?, appended.len())));
    let Some((start, length)) = found else { return Ok(None) };
    // The appended text starts with a newline, which must stay if lines follow an unterminated one.
    let joins_lines = start > 0 && text[start - 1] != b'\n' && start + length < text.len();
    text.splice(start..start + length, joins_lines.then_some(b'\n'));
    Ok(Some(repository.blob(&text)?))
}
