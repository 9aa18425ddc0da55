//! Copies a wheel under the recipe's name, with its dependencies capped. Only the metadata is
//! rewritten; the other files are copied without being unpacked.

use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use regex::Captures;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{WheelName, requirement_name};
use crate::error::Result;
use crate::recipe::WheelNaming;
use crate::store;
use crate::values::regex;

/// Returns the new wheel, in `folder`.
pub fn repack(
    wheel: &Path,
    name: &WheelName,
    naming: &WheelNaming,
    caps: &[String],
    folder: &Path,
) -> Result<PathBuf> {
    let new_name = renamed(name, naming);
    let prefix = format!("{}-{}", new_name.distribution, new_name.version);
    let moved =
        |path: &str| regex!(r"^[^/]+\.(dist-info|data)/").replace(path, format!("{prefix}.$1/")).into_owned();
    let [metadata_path, record_path] =
        ["METADATA", "RECORD"].map(|file| format!("{prefix}.dist-info/{file}"));

    let path = folder.join(new_name.to_string());
    let draft = store::draft(&path)?;
    let mut from = ZipArchive::new(BufReader::new(fs_err::File::open(wheel)?))?;
    let mut to = ZipWriter::new(BufWriter::new(draft.as_file()));
    let (mut metadata, mut record) = (String::new(), String::new());
    for index in 0..from.len() {
        let mut entry = from.by_index(index)?;
        match moved(&entry.name()?) {
            place if place == metadata_path => drop(entry.read_to_string(&mut metadata)?),
            place if place == record_path => drop(entry.read_to_string(&mut record)?),
            place => to.raw_copy_file_rename(entry, place)?,
        }
    }

    let metadata = rewrite_metadata(&metadata, naming.name.as_deref(), &new_name.version, caps);
    let mut rows = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for row in
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(record.as_bytes()).records()
    {
        let row = row?;
        match moved(&row[0]) {
            place if place == metadata_path => {
                let hash = format!("sha256={}", URL_SAFE_NO_PAD.encode(Sha256::digest(&metadata)));
                rows.write_record([place, hash, metadata.len().to_string()])?;
            }
            place => rows.write_record([place.as_str()].into_iter().chain(row.iter().skip(1)))?,
        }
    }
    let record = rows.into_inner().map_err(csv::IntoInnerError::into_error)?;
    for (place, bytes) in [(metadata_path, metadata.into_bytes()), (record_path, record)] {
        to.start_file(place, SimpleFileOptions::default().unix_permissions(0o644))?;
        to.write_all(&bytes)?;
    }
    to.finish()?.flush()?;
    draft.persist(&path)?;
    Ok(path)
}

fn renamed(name: &WheelName, naming: &WheelNaming) -> WheelName {
    let (public, local) =
        name.version.split_once('+').map_or((&*name.version, None), |(public, local)| (public, Some(local)));
    let public = match &naming.suffix {
        Some(suffix) if suffix.starts_with('.') => {
            format!("{}{suffix}", regex!(r"\.dev[0-9]+$").replace(public, ""))
        }
        Some(suffix) => format!("{}{suffix}", regex!(r"\.?[a-z].*").replace(public, "")),
        None => public.to_owned(),
    };
    WheelName {
        distribution: naming
            .name
            .as_ref()
            .map_or(name.distribution.clone(), |name| requirement_name(name).replace('-', "_")),
        version: naming
            .local
            .as_deref()
            .or(local)
            .map_or(public.clone(), |local| format!("{public}+{local}")),
        ..name.clone()
    }
}

fn rewrite_metadata(metadata: &str, name: Option<&str>, version: &str, caps: &[String]) -> String {
    let (headers, description) = metadata.split_at(metadata.find("\n\n").unwrap_or(metadata.len()));
    let headers =
        regex!(r"(?m)^(Name|Version|Requires-Dist): *(.*)$").replace_all(headers, |header: &Captures| {
            let value = match &header[1] {
                "Name" => name.unwrap_or(&header[2]).to_owned(),
                "Version" => version.to_owned(),
                _ => caps.iter().fold(header[2].to_owned(), |requirement, cap| capped(&requirement, cap)),
            };
            format!("{}: {value}", &header[1])
        });
    format!("{headers}{description}")
}

/// Adds the cap to the requirement itself: old pip reads only the first line for each package.
fn capped(requirement: &str, cap: &str) -> String {
    let parts = regex!(r"^([\w.-]+(?:\[[^\]]*\])?)\s*\(?([^;)]*)\)?\s*(;.*)?$");
    match parts.captures(requirement).zip(parts.captures(cap)) {
        Some((old, limit))
            if requirement_name(requirement) == requirement_name(cap) && !old[2].starts_with('@') =>
        {
            let specifiers: Vec<_> =
                [old[2].trim(), limit[2].trim()].into_iter().filter(|part| !part.is_empty()).collect();
            format!(
                "{} ({}){}",
                &old[1],
                specifiers.join(","),
                old.get(3).map_or("", |marker| marker.as_str())
            )
        }
        _ => requirement.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_joins_the_requirement_in_every_spelling() {
        for (before, after) in [
            ("numpy", "numpy (<2)"),
            ("numpy>=1.23.2", "numpy (>=1.23.2,<2)"),
            ("NumPy (>=1.12.1)", "NumPy (>=1.12.1,<2)"),
            ("numpy >=1.2 ; python_version < \"3.9\"", "numpy (>=1.2,<2); python_version < \"3.9\""),
            ("numpy-quaternion>=1", "numpy-quaternion>=1"),
        ] {
            assert_eq!(capped(before, "numpy<2"), after);
        }
    }

    #[test]
    fn name_suffix_and_local_version_give_a_valid_version() {
        let rename = |version: &str, suffix: &str| {
            let name = format!("tensorflow-{version}-cp311-cp311-linux_x86_64.whl").parse().unwrap();
            let naming = WheelNaming {
                name: Some("tf-nightly".into()),
                suffix: Some(suffix.into()),
                local: Some("cuda118".into()),
                platform: None,
            };
            let name = renamed(&name, &naming);
            format!("{} {}", name.distribution, name.version)
        };
        assert_eq!(rename("2.14.1", "rc1"), "tf_nightly 2.14.1rc1+cuda118");
        assert_eq!(rename("2.18.0rc0", "rc2"), "tf_nightly 2.18.0rc2+cuda118");
        assert_eq!(rename("2.21.0.dev0+selfbuilt", ".dev20240131"), "tf_nightly 2.21.0.dev20240131+cuda118");
    }
}
