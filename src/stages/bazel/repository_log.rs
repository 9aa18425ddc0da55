//! Reads the downloads out of Bazel's log of repository rules: `WorkspaceEvent`s of its `workspace_log.proto`.

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct LoggedDownload {
    /// Ends with the name of the repository.
    pub context: String,
    pub urls: Vec<String>,
    pub sha256: Option<String>,
}

/// Those before the first event that is cut short.
pub fn downloads(mut log: &[u8]) -> Vec<LoggedDownload> {
    std::iter::from_fn(|| delimited(&mut log)).filter_map(download).collect()
}

fn download(event: &[u8]) -> Option<LoggedDownload> {
    const CONTEXT: u64 = 2;
    const URL: u64 = 1;
    const SHA256: u64 = 3;
    // `download` and `download_and_extract` keep `integrity` in different fields.
    let (body, integrity) = fields(event).find_map(|(number, body)| match number {
        4 => Some((body, 5)),
        5 => Some((body, 6)),
        _ => None,
    })?;
    let from_integrity = || {
        let digest = BASE64_STANDARD.decode(texts(body, integrity).next()?.strip_prefix("sha256-")?);
        digest.ok().map(hex::encode)
    };
    Some(LoggedDownload {
        context: texts(event, CONTEXT).collect(),
        urls: texts(body, URL).collect(),
        sha256: texts(body, SHA256).next().map(|hash| hash.to_lowercase()).or_else(from_integrity),
    })
}

fn texts(message: &[u8], number: u64) -> impl Iterator<Item = String> {
    fields(message)
        .filter(move |field| field.0 == number)
        .map(|field| String::from_utf8_lossy(field.1).into())
}

/// Each field's number and bytes. These messages hold only texts, messages and integers.
fn fields(mut message: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let key = varint(&mut message)?;
        let bytes = match key & 7 {
            0 => varint(&mut message).map(|_| &[][..]),
            2 => delimited(&mut message),
            _ => None,
        };
        Some((key >> 3, bytes?))
    })
}

fn delimited<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(varint(bytes)?).ok()?;
    bytes.split_off(..length)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().position(|byte| *byte < 0x80)?;
    Some(bytes.split_off(..=last)?.iter().rfold(0, |value, byte| (value << 7) | u64::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(bytes: &[u8]) -> Vec<u8> {
        [&[bytes.len() as u8 | 0x80, (bytes.len() >> 7) as u8], bytes].concat()
    }

    fn field(number: u8, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        [vec![(number << 3) | 2], sized(bytes.as_ref())].concat()
    }

    fn log() -> Vec<u8> {
        let integrity = format!("sha256-{}", BASE64_STANDARD.encode([0xbb; 32]));
        let executable = vec![4 << 3, 1];
        let event = |kind, body: &[Vec<u8>]| sized(&[field(2, "@one"), field(kind, body.concat())].concat());
        [
            event(5, &[field(1, "http://h/unpinned"), field(5, &integrity)]),
            event(3, &[field(2, "a command")]),
            event(5, &[field(1, "http://m/a"), field(1, "http://h/a"), field(3, "A".repeat(64))]),
            event(4, &[field(1, "http://h/b"), executable, field(5, &integrity)]),
        ]
        .concat()
    }

    #[test]
    fn each_download_has_its_own_hash_however_it_is_pinned() {
        let show = |each: &LoggedDownload| {
            format!("{} {} {}", each.context, each.urls.join(" "), each.sha256.as_deref().unwrap_or("none"))
        };
        assert_eq!(
            downloads(&log()).iter().map(show).collect::<Vec<_>>(),
            [
                "@one http://h/unpinned none".to_owned(),
                format!("@one http://m/a http://h/a {}", "a".repeat(64)),
                format!("@one http://h/b {}", "b".repeat(64)),
            ]
        );
    }

    #[test]
    fn a_log_that_is_cut_short_gives_its_whole_events() {
        let log = log();
        let all = downloads(&log);
        for length in 0..log.len() {
            let some = downloads(&log[..length]);
            assert!(some.len() < all.len() && all.starts_with(&some), "at {length}");
        }
    }
}
