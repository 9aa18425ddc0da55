//! Finds files in the pool of this machine's own Debian mirror.

use crate::error::{Error, Result};
use crate::probe::tools::ask;
use crate::process::Command;
use crate::settings::Settings;

/// The mirror's address, without a final slash.
pub fn mirror(settings: &Settings) -> Result<String> {
    let from_apt = || {
        // This only reads the sources lists, so it needs neither root nor `apt-get update`.
        let listing = ask(Command::new("apt-get").args([
            "indextargets",
            "--no-release-info",
            "--format",
            "$(REPO_URI) $(COMPONENT)",
        ]))
        .ok()?;
        let mains = listing
            .lines()
            .filter_map(|line| line.strip_suffix(" main"))
            .map(|uri| uri.trim_end_matches('/'));
        mains.into_iter().find(|uri| uri.ends_with("/debian")).map(str::to_owned)
    };
    let mirror = settings.debian_mirror.clone().or_else(from_apt).ok_or_else(|| {
        Error::failed(
            "this build takes packages from Debian, and this machine's apt sources name no Debian mirror",
            "pass --debian-mirror URL, with one from debian.org/mirror/list",
        )
    })?;
    Ok(mirror.trim_end_matches('/').to_owned())
}

/// Where `file` of the source package `package` is. The pool is shared by all suites, and the
/// recipe's hash vouches for the file, so no index is needed.
pub fn pool_urls(package: &str, file: &str, settings: &Settings) -> Result<Vec<String>> {
    let initial = package.get(..4).filter(|start| start.starts_with("lib")).unwrap_or(&package[..1]);
    Ok(vec![format!(
        "{}/pool/main/{initial}/{package}/{}",
        mirror(settings)?,
        file.replace('+', "%2b").replace('~', "%7e")
    )])
}
