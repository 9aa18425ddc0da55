//! Other addresses for the archives that TensorFlow depends on.

use serde::Deserialize;

use super::table;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    mirrors: Vec<String>,
    former_mirrors: Vec<String>,
    moved: Vec<(String, String)>,
}

table!(TABLE: Table = "mirrors.toml");

/// Where to look for an archive: the user's mirrors, its own addresses, then the known ones.
pub fn candidates(urls: &[String], own_mirrors: &[String]) -> Vec<String> {
    let originals: Vec<_> = urls.iter().map(|url| original(url)).collect();
    let on = |mirror: &str| {
        originals.iter().map(|path| format!("{}/{path}", mirror.trim_end_matches('/'))).collect::<Vec<_>>()
    };
    // A public mirror cannot have what lives on a private server, and need not hear of it.
    let is_mirrored = urls
        .iter()
        .zip(&originals)
        .any(|(url, path)| !url.ends_with(&format!("://{path}")) || path.starts_with("github.com/"));
    let known =
        TABLE.mirrors.iter().filter(|_| is_mirrored).flat_map(|mirror| on(&format!("https://{mirror}")));
    let moved = TABLE.moved.iter().flat_map(|(from, to)| {
        originals.iter().filter_map(move |path| Some(format!("{to}{}", path.strip_prefix(from)?)))
    });
    let mut seen = std::collections::BTreeSet::new();
    let all = own_mirrors
        .iter()
        .flat_map(|mirror| on(mirror))
        .chain(urls.iter().cloned())
        .chain(known)
        .chain(moved);
    all.filter(|url| seen.insert(url.clone())).collect()
}

/// `HOST/PATH` of the file's first home.
fn original(url: &str) -> &str {
    let path = url.split_once("://").map_or(url, |(_, path)| path);
    TABLE
        .mirrors
        .iter()
        .chain(&TABLE.former_mirrors)
        .find_map(|mirror| path.strip_prefix(mirror))
        .unwrap_or(path)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_dead_address_is_looked_for_on_every_mirror() {
        let urls = ["http://bazel-mirror.storage.googleapis.com/zlib.net/z.tgz", "http://zlib.net/z.tgz"]
            .map(str::to_owned);
        assert_eq!(
            super::candidates(&urls, &["http://own.example/".to_owned()]),
            [
                "http://own.example/zlib.net/z.tgz",
                &urls[0],
                &urls[1],
                "https://storage.googleapis.com/mirror.tensorflow.org/zlib.net/z.tgz",
                "https://mirror.bazel.build/zlib.net/z.tgz",
                "https://zlib.net/fossils/z.tgz",
            ]
        );
    }

    #[test]
    fn a_private_address_is_told_to_no_public_mirror() {
        let urls = ["http://files.example/x.zip".to_owned()];
        assert_eq!(super::candidates(&urls, &[]), urls);
    }
}
