//! Gets one commit, without its history, from a server or from a clone on this machine.

use git2::{
    Cred, CredentialType, Direction, FetchOptions, ObjectType, Odb, Oid, ProxyOptions, RemoteCallbacks,
    Repository,
};

use super::{Commit, tags};
use crate::error::{Error, Result};
use crate::process::signals;
use crate::recipe::is_url;
use crate::secrets::{masked, masked_input, reveal};
use crate::stages::Context;
use crate::values::{closest, regex};
use crate::{digest, store};

/// How long a server may say nothing. Waiting with a limit also lets a signal through.
const SILENCE_MS: i32 = 120_000;

pub fn git(
    mirror: &Repository,
    location: &str,
    reference: &str,
    pin: Option<&str>,
    context: &Context,
) -> Result<Commit> {
    // SAFETY: libgit2 reads these only as it connects, and the mirror's lock lets one thread do that.
    unsafe {
        git2::opts::set_server_connect_timeout_in_milliseconds(SILENCE_MS)?;
        git2::opts::set_server_timeout_in_milliseconds(SILENCE_MS)?;
    }
    let shown = masked(location);
    let fetch = || -> Result<_> {
        let tags =
            if tags::is_pattern(reference) { list_tags(mirror, location, context)? } else { Vec::new() };
        let reference = match tags::is_pattern(reference) {
            true => tags::newest(reference, tags.iter().map(String::as_str))?,
            false => reference,
        };
        let id = match is_url(location) {
            true => from_server(mirror, location, reference, pin, context)?,
            false => from_clone(mirror, location, reference)?,
        };
        Ok((id, reference.to_owned()))
    };
    let (id, reference) = fetch().map_err(|error| {
        error.while_doing(
            format!("cannot get {reference} from {shown}"),
            "check `git` in the recipe, your network and your proxy settings",
        )
    })?;
    if let Some(pin) = pin.filter(|pin| !id.to_string().starts_with(pin)) {
        return Err(Error::failed(
            format!("{reference} of {shown} is commit {id}, but the recipe pins {pin}"),
            "find out why it moved; if you trust the new commit, change `commit` in the recipe",
        ));
    }
    let is_name = !id.to_string().starts_with(&reference)
        && reference != "HEAD"
        && git2::Tag::is_valid_name(&reference);
    Ok(Commit { id, name: is_name.then_some(reference) })
}

/// Where the mirror keeps the references of a server.
fn namespace(url: &str) -> String {
    format!("refs/sources/{}", digest::short(&masked_input(url)))
}

fn reference_names(repository: &Repository) -> Result<Vec<String>> {
    Ok(repository
        .references()?
        .flatten()
        .map(|each| String::from_utf8_lossy(each.name_bytes()).into_owned())
        .collect())
}

fn list_tags(mirror: &Repository, location: &str, context: &Context) -> Result<Vec<String>> {
    let (root, names) = if !is_url(location) {
        ("refs".to_owned(), reference_names(&Repository::open(location)?)?)
    } else if context.settings.offline {
        (namespace(location), reference_names(mirror)?)
    } else {
        let mut remote = mirror.remote_anonymous(reveal(location).expose())?;
        let connection = remote.connect_auth(Direction::Fetch, Some(callbacks()), Some(proxy()))?;
        ("refs".to_owned(), connection.list()?.iter().map(|head| head.name().to_owned()).collect())
    };
    let prefix = format!("{root}/tags/");
    Ok(names.iter().filter_map(|name| name.strip_prefix(&prefix)).map(str::to_owned).collect())
}

fn no_such_ref<'a>(reference: &str, names: impl Iterator<Item = &'a str>) -> Error {
    let short = names.filter_map(|name| name.strip_prefix("refs/tags/").or(name.strip_prefix("refs/heads/")));
    let help = match closest(reference, short.filter(|name| !name.ends_with("^{}"))) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "check `version` or `ref` in the recipe; a server needs all 40 digits of a commit".to_owned(),
    };
    Error::failed("it has no such tag, branch or commit", help)
}

/// Copies the objects, since libgit2 cannot fetch shallowly from a path. The clone is only read.
fn from_clone(mirror: &Repository, path: &str, reference: &str) -> Result<Oid> {
    let clone = Repository::open(path)?;
    let found =
        clone.revparse_single(reference).or_else(|_| clone.revparse_single(&format!("origin/{reference}")));
    let Ok(object) = found else {
        return Err(no_such_ref(reference, reference_names(&clone)?.iter().map(String::as_str)));
    };
    let commit = object.peel_to_commit()?;
    let (from, to) = (clone.odb()?, mirror.odb()?);
    if !to.exists(commit.id()) {
        copy_tree(&clone, &commit.tree()?, &from, &to)?;
        let shallow = mirror.path().join("shallow");
        let others = fs_err::read_to_string(&shallow).unwrap_or_default();
        store::write(&shallow, format!("{others}{}\n", commit.id()))?;
        copy_object(commit.id(), &from, &to)?;
    }
    Ok(commit.id())
}

/// Children first, so that a tree in the mirror is always whole.
fn copy_tree(clone: &Repository, tree: &git2::Tree, from: &Odb, to: &Odb) -> Result<()> {
    signals::check()?;
    for entry in tree.iter().filter(|entry| !to.exists(entry.id())) {
        match entry.kind() {
            Some(ObjectType::Tree) => copy_tree(clone, &clone.find_tree(entry.id())?, from, to)?,
            Some(ObjectType::Blob) => copy_object(entry.id(), from, to)?,
            _ => {}
        }
    }
    copy_object(tree.id(), from, to)
}

fn copy_object(id: Oid, from: &Odb, to: &Odb) -> Result<()> {
    let object = from.read(id)?;
    to.write(object.kind(), object.data())?;
    Ok(())
}

fn from_server(
    mirror: &Repository,
    url: &str,
    reference: &str,
    pin: Option<&str>,
    context: &Context,
) -> Result<Oid> {
    let kept_as = |name: &str| format!("{}/{}", namespace(url), name.trim_start_matches("refs/"));
    let kept = |name: &str| Some(mirror.find_reference(&kept_as(name)).ok()?.peel_to_commit().ok()?.id());
    let (tag, branch) = (format!("refs/tags/{reference}"), format!("refs/heads/{reference}"));
    let is_commit = regex!(r"^[0-9a-f]{40}$").is_match(reference);
    // As in git, a tag that was fetched once is not asked for again.
    let settled = if is_commit { kept(reference) } else { kept(&tag) };
    if let Some(id) = settled.filter(|id| pin.is_none_or(|pin| id.to_string().starts_with(pin))) {
        return Ok(id);
    }
    if context.settings.offline {
        let last_seen = settled.or_else(|| kept(&branch)).or_else(|| kept(reference));
        return last_seen.ok_or_else(|| {
            Error::failed("it is not in the mirror, and --offline is set", "run once without --offline")
        });
    }

    let mut remote = mirror.remote_anonymous(reveal(url).expose())?;
    let name = if is_commit {
        reference.to_owned()
    } else {
        let connection = remote.connect_auth(Direction::Fetch, Some(callbacks()), Some(proxy()))?;
        let heads = connection.list()?;
        let head = [&tag, &branch, reference]
            .into_iter()
            .find_map(|name| heads.iter().find(|head| head.name() == name));
        let head = head.ok_or_else(|| no_such_ref(reference, heads.iter().map(git2::RemoteHead::name)))?;
        if let Some(id) = kept(head.name()).filter(|id| *id == head.oid()) {
            return Ok(id);
        }
        head.name().to_owned()
    };
    context.status(format!("fetching {reference} from {}", masked(url)));
    let mut options = FetchOptions::new();
    options
        .remote_callbacks(callbacks())
        .proxy_options(proxy())
        .download_tags(git2::AutotagOption::None)
        .update_fetchhead(false)
        .depth(1);
    let fetched = mirror.remote_anonymous(reveal(url).expose())?.fetch(
        &[format!("+{name}:{}", kept_as(&name))],
        Some(&mut options),
        None,
    );
    signals::check()?;
    fetched?;
    kept(&name).ok_or_else(|| no_such_ref(reference, std::iter::empty()))
}

fn proxy() -> ProxyOptions<'static> {
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    proxy
}

/// Uses the ssh agent or git's credential helper, once, and stops on a signal.
fn callbacks() -> RemoteCallbacks<'static> {
    let mut callbacks = RemoteCallbacks::new();
    let mut offered = false;
    callbacks.transfer_progress(|_| signals::check().is_ok()).credentials(move |url, user, allowed| {
        if allowed.contains(CredentialType::USERNAME) {
            Cred::username("git")
        } else if std::mem::replace(&mut offered, true) {
            Err(git2::Error::from_str(
                "the server refused the credentials of your ssh agent or git credential helper",
            ))
        } else if allowed.contains(CredentialType::SSH_KEY) {
            Cred::ssh_key_from_agent(user.unwrap_or("git"))
        } else {
            Cred::credential_helper(&git2::Config::open_default()?, url, user)
        }
    });
    callbacks
}
