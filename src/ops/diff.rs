//! Turns the user's edits in a source tree into a patch for the recipe.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, FindingCode};
use crate::plan::layout::WorkDir;
use crate::stages::source::edits;
use crate::stages::source::recipe_patch::{self, LeftOutReason};

pub struct TreeDiff {
    pub patch: Vec<u8>,
    /// The edits that a patch in `tensorflow.patches` cannot hold.
    pub findings: Vec<Finding>,
}

/// `output` is the file that the patch is being written to, which is left out if it is in the tree.
/// No lock is taken, since a shell may hold it.
pub fn of(work: &WorkDir, output: Option<&Path>) -> Result<TreeDiff> {
    let tree = work.tree();
    if !edits::has_baseline(&tree) {
        return Err(Error::failed(
            format!("there is no source tree at {}", tree.display()),
            "run `tfbuild shell` with this recipe to make one; give the same --home, --work-dir and --set as for the build",
        ));
    }
    let made = recipe_patch::make(&tree, output)?;
    let left_out = |what: &Path, why: &str, help: &str| {
        let message = format!("your edits in {} are not in the patch: {why}", what.display());
        Finding::warning(FindingCode::EditsLeftOut, message).help(help)
    };
    let files = made.left_out.iter().map(|(reason, file)| {
        let (why, help) = match reason {
            LeftOutReason::Generated => {
                ("configure writes that file", "put answers under `[configure]`, and flags in `bazel.flags`")
            }
            LeftOutReason::Note => {
                ("it looks like a saved patch or log", "if the build needs it, put it in a subfolder")
            }
            LeftOutReason::Private => {
                ("that file may hold credentials", "put the flags that the build needs in `bazel.flags`")
            }
        };
        left_out(file, why, help)
    });
    let clones = edits::nested_clones(&tree).map(|folder| {
        left_out(&folder, "it is a git repository of its own", "delete its .git, or use `bazel.repositories`")
    });
    let others = edits::edited_trees(work)?.into_iter().filter(|folder| *folder != tree).map(|folder| {
        let help = "put the changed files in that repository's `overlay`, or point the recipe at a copy that has them";
        left_out(&folder, "`tensorflow.patches` changes only TensorFlow's tree", help)
    });
    Ok(TreeDiff { findings: files.chain(clones).chain(others).collect(), patch: made.patch })
}
