//! SHA-256, as lowercase hex.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn of_file(path: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 16, fs_err::File::open(path)?);
    let mut hasher = Sha256::new();
    loop {
        crate::process::signals::check().map_err(io::Error::other)?;
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

pub fn of_json(value: &impl Serialize) -> String {
    of_bytes(serde_json::to_vec(value).expect("plain data"))
}

/// Enough of a digest to tell folders apart.
pub fn short(value: &impl Serialize) -> String {
    of_json(value)[..10].to_owned()
}
