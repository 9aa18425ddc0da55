//! Applies regex edits and unified diffs. One that does not match as expected stops the build.

use std::path::{Path, PathBuf};

use diffy::patch_set::{FileMode, FileOperation, FilePatch};

use crate::error::{Error, Result};
use crate::location::stays_inside;
use crate::patch::{Edit, Patch};
use crate::store;

pub fn apply(patch: &Patch, tree: &Path, cpu_flag: &str) -> Result<()> {
    let remedy = format!(
        "mend the patch for this tree, or leave it out (a known fix: `tensorflow.skip_fixes = [\"{}\"]`)",
        patch.name
    );
    let edit_all = || {
        patch.contents.edits.iter().try_for_each(|edit| apply_edit(edit, tree, cpu_flag))?;
        patch.diff_files()?.iter().try_for_each(|file| apply_diff(file, tree))
    };
    edit_all()
        .map_err(|error: Error| error.while_doing(format!("patch {} does not apply", patch.name), remedy))
}

/// `root` joined with `path`, unless `..` or a link would lead out of it.
pub(super) fn path_inside(root: &Path, path: &Path) -> Result<PathBuf> {
    let full = root.join(path);
    let reached = full
        .ancestors()
        .find(|part| part.symlink_metadata().is_ok())
        .and_then(|part| part.canonicalize().ok());
    if stays_inside(path)
        && reached.zip(root.canonicalize().ok()).is_some_and(|(reached, root)| reached.starts_with(root))
    {
        Ok(full)
    } else {
        Err(Error::failed(
            format!("{} is outside the tree", path.display()),
            "use a path relative to the top of the tree, without `..` or links that leave it",
        ))
    }
}

fn mismatch(message: String) -> Error {
    Error::Failed { message, help: None }
}

fn read(tree: &Path, file: &Path, looked_for: &str) -> Result<(PathBuf, String)> {
    let path = path_inside(tree, file)?;
    if !path.is_file() {
        return Err(mismatch(format!(
            "the tree has no {}, in which it looked for\n{looked_for}",
            file.display()
        )));
    }
    let text = fs_err::read_to_string(&path)?;
    Ok((path, text))
}

fn apply_edit(edit: &Edit, tree: &Path, cpu_flag: &str) -> Result<()> {
    let looked_for = format!("    {}", edit.pattern);
    let (path, text) = read(tree, &edit.file, &looked_for)?;
    let found = edit.pattern.find_iter(&text).count();
    if found != edit.matches {
        return Err(mismatch(format!(
            "expected {} and found {found} matches in {} of\n{looked_for}",
            edit.matches,
            edit.file.display()
        )));
    }
    Ok(fs_err::write(path, edit.pattern.replace_all(&text, edit.filled(cpu_flag)).as_bytes())?)
}

fn apply_diff(file: &FilePatch<str>, tree: &Path) -> Result<()> {
    let (from, to) = match file.operation() {
        FileOperation::Create(new) => (None, Some(locate(new, tree))),
        FileOperation::Delete(old) => (Some(locate(old, tree)), None),
        FileOperation::Modify { original, modified } => {
            // `diff -u x.orig x` names two files and means one.
            let names = [modified, original].map(|name| locate(name, tree));
            let name = names.iter().find(|name| tree.join(name).is_file()).unwrap_or(&names[0]);
            (Some(name.clone()), Some(name.clone()))
        }
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            (Some(PathBuf::from(&**from)), Some(PathBuf::from(&**to)))
        }
    };
    let diff = file
        .patch()
        .as_text()
        .ok_or_else(|| mismatch("it changes a binary file, which a text diff cannot".to_owned()))?;
    let is_new =
        diff.hunks().first().is_some_and(|hunk| hunk.old_range().is_empty() && hunk.old_range().start() == 0);
    let old = match &from {
        Some(name) if !is_new || tree.join(name).exists() => {
            Some(read(tree, name, &wanted_lines(diff.hunks().first()))?)
        }
        _ => None,
    };
    let old_text = old.as_ref().map_or("", |(_, text)| text);
    // Diffs are read with plain line ends, so a file with CRLF is patched as plain and turned back.
    let line_end = if old_text.contains("\r\n") { "\r\n" } else { "\n" };
    let plain = old_text.replace("\r\n", "\n");
    let new_text = diffy::apply(&plain, diff).map_err(|_| {
        let failed = diff.hunks().iter().find(|hunk| !plain.contains(&old_lines(hunk).collect::<String>()));
        let name = from.as_deref().unwrap_or(Path::new("")).display();
        mismatch(format!("{name} does not have the lines\n{}", wanted_lines(failed.or(diff.hunks().first()))))
    })?;
    if let Some(name) = &to {
        let path = path_inside(tree, name)?;
        if from.is_none() && path.exists() {
            return Err(mismatch(format!("it creates {}, which the tree has already", name.display())));
        }
        fs_err::create_dir_all(path.with_file_name(""))?;
        fs_err::write(&path, new_text.replace('\n', line_end))?;
        if file.new_mode() == Some(&FileMode::Executable) {
            store::make_executable(&path)?;
        }
    }
    match old {
        Some((path, _)) if file.operation().is_delete() || file.operation().is_rename() => {
            Ok(fs_err::remove_file(path)?)
        }
        _ => Ok(()),
    }
}

/// A name from a diff's header, with or without a leading folder such as git's `a/`.
fn locate(name: &str, tree: &Path) -> PathBuf {
    match name.split_once('/') {
        Some((first, rest))
            if !matches!(first, "" | "..")
                && (matches!(first, "a" | "b") || !tree.join(first).exists() && tree.join(rest).exists()) =>
        {
            rest.into()
        }
        _ => name.into(),
    }
}

fn old_lines<'a>(hunk: &'a diffy::Hunk<str>) -> impl Iterator<Item = &'a str> {
    hunk.lines().iter().filter_map(|line| match line {
        diffy::Line::Context(text) | diffy::Line::Delete(text) => Some(*text),
        diffy::Line::Insert(_) => None,
    })
}

fn wanted_lines(hunk: Option<&diffy::Hunk<str>>) -> String {
    hunk.into_iter()
        .flat_map(old_lines)
        .map(|line| format!("    {}", line.trim_end()))
        .collect::<Vec<_>>()
        .join("\n")
}
