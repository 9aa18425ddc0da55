//! Work trees that tfbuild owns. Each is a repository that borrows the mirror's objects.

use std::path::Path;

use git2::build::CheckoutBuilder;
use git2::{Oid, Repository};

use crate::error::Result;
use crate::store::{self, Home};

/// Makes `folder` exactly `commit`, or that `part` of it. Files that are right already keep their dates.
pub fn checkout(home: &Home, commit: Oid, part: Option<&Path>, folder: &Path, tag: &str) -> Result<()> {
    // An interrupted checkout can leave any state behind, and a tree is cheap to make again.
    update(home, commit, part, folder, tag).or_else(|_| {
        store::remove(folder)?;
        update(home, commit, part, folder, tag)
    })
}

fn update(home: &Home, id: Oid, part: Option<&Path>, folder: &Path, tag: &str) -> Result<()> {
    Repository::init(folder)?.config()?.set_bool("core.autocrlf", false)?;
    let git = folder.join(".git");
    store::write(
        &git.join("objects/info/alternates"),
        format!("{}\n", home.mirror().join("objects").display()),
    )?;
    store::write(&git.join("shallow"), format!("{id}\n"))?;
    store::clear(&git.join("refs/tags"))?;

    let repository = Repository::open(folder)?;
    let commit = repository.find_object(id, None)?;
    let mut exactly = CheckoutBuilder::new();
    exactly.force().remove_untracked(true).remove_ignored(true).disable_filters(true);
    let root = commit.peel_to_tree()?;
    let files = part.map_or(Ok(root.id()), |part| root.get_path(part).map(|entry| entry.id()))?;
    repository.checkout_tree(&repository.find_object(files, None)?, Some(&mut exactly))?;
    repository.set_head_detached(id)?;
    // TensorFlow stamps its wheels with `git describe`, which needs an annotated tag.
    repository.tag(tag, &commit, &super::signature()?, tag, true)?;
    Ok(())
}
