//! The shared libraries that a wheel needs and does not hold.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};
use std::path::Path;

use object::read::elf::{Dyn, ElfFile64};

use crate::error::Result;

pub fn outside_libraries(wheel: &Path) -> Result<BTreeSet<String>> {
    let mut archive = zip::ZipArchive::new(BufReader::new(fs_err::File::open(wheel)?))?;
    let (mut needed, mut held) = (BTreeSet::new(), BTreeSet::new());
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name()?.rsplit('/').next().unwrap_or_default().to_owned();
        if name.contains(".so") {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            needed.extend(needed_by(&bytes).unwrap_or_default());
            held.insert(name);
        }
    }
    Ok(&needed - &held)
}

fn needed_by(bytes: &[u8]) -> Option<Vec<String>> {
    let file = ElfFile64::<object::Endianness>::parse(bytes).ok()?;
    let (endian, sections) = (file.endian(), file.elf_section_table());
    let (entries, strings) = sections.dynamic(endian, bytes).ok()??;
    let strings = sections.strings(endian, bytes, strings).ok()?;
    let names = entries
        .iter()
        .filter(|entry| entry.d_tag(endian) == object::elf::DT_NEEDED)
        .filter_map(|entry| entry.string(endian, strings).ok());
    Some(names.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}
