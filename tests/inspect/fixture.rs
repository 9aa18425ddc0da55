//! Makes libraries and wheels.

use std::io::{Cursor, Write};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use tfbuild::finding::Finding;
use tfbuild::inspect::{InspectError, Report, inspect};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub const LINUX: &str = "cp311-cp311-linux_x86_64";
pub const WINDOWS: &str = "cp311-cp311-win_amd64";
pub const LIBRARY: &str = "demo/core.so";
pub const RECORD: &str = "demo-1.15.5.dist-info/RECORD";
pub const PLAIN_CODE: &str = "double half(double x) { return x / 2; }\n";
/// `getrandom` came with glibc 2.25, and this form of `std::string` with GLIBCXX_3.4.21.
pub const RECENT_CPP: &str = "#include <string>\n#include <sys/random.h>\n\
    void fill(std::string &text) { text.append(\"more\"); getrandom(&text[0], 4, 0); }";

/// A wheel that has not been written yet.
#[derive(Clone)]
pub struct Wheel {
    tag: String,
    pub files: Vec<(String, Vec<u8>)>,
    pub compression: CompressionMethod,
}

impl Wheel {
    pub fn tagged(tag: &str) -> Self {
        Self { tag: tag.to_owned(), files: Vec::new(), compression: CompressionMethod::Deflated }
            .with("demo-1.15.5.dist-info/WHEEL", format!("Wheel-Version: 1.0\nTag: {tag}\n"))
            .with("demo-1.15.5.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.15.5\n")
    }

    /// A Linux wheel with one library.
    pub fn of(library: Vec<u8>) -> Self {
        Self::tagged(LINUX).with(LIBRARY, library)
    }

    /// Adds or replaces a file, and lists it in RECORD.
    pub fn with(self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let wheel = self.with_unrecorded(name, bytes).without(RECORD);
        let rows = wheel.files.iter().map(|(name, bytes)| {
            format!("\"{name}\",sha256={},{}\n", URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)), bytes.len())
        });
        let record = rows.collect::<String>() + RECORD + ",,\n";
        wheel.with_unrecorded(RECORD, record)
    }

    pub fn with_unrecorded(self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let mut wheel = self.without(name);
        wheel.files.push((name.to_owned(), bytes.into()));
        wheel
    }

    pub fn without(mut self, name: &str) -> Self {
        self.files.retain(|(other, _)| other != name);
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in &self.files {
            zip.start_file(name, SimpleFileOptions::default().compression_method(self.compression)).unwrap();
            zip.write_all(bytes).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    pub fn inspect(&self) -> Result<Report, InspectError> {
        inspect_bytes(&self.tag, &self.bytes())
    }

    pub fn report(&self) -> Report {
        self.inspect().unwrap()
    }
}

pub fn inspect_bytes(tag: &str, bytes: &[u8]) -> Result<Report, InspectError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("demo-1.15.5-{tag}.whl"));
    fs_err::write(&path, bytes).unwrap();
    inspect(&path)
}

/// The output of a command that must succeed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A shared library from C source.
pub fn compile(source: &str, flags: &[&str]) -> Vec<u8> {
    compile_with("gcc", source, flags)
}

pub fn compile_with(compiler: &str, source: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs_err::write(folder.path().join("source.c"), source).unwrap();
    let mut command = Command::new(compiler);
    run(command.current_dir(&folder).args(["-shared", "-fPIC", "-O2", "source.c", "-o", "out"]).args(flags));
    fs_err::read(folder.path().join("out")).unwrap()
}

/// A library that links to an empty one of each name.
pub fn linked_to(sonames: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut flags = vec!["-Wl,--no-as-needed".to_owned()];
    for soname in sonames {
        let path = folder.path().join(soname);
        fs_err::write(&path, compile("", &[&format!("-Wl,-soname,{soname}")])).unwrap();
        flags.push(path.display().to_string());
    }
    compile(PLAIN_CODE, &flags.iter().map(String::as_str).collect::<Vec<_>>())
}

/// An instruction word, and how many times it is repeated.
pub type Run = (u32, usize);

/// A library for another ELF machine, with these instructions as its code.
pub fn foreign_library(machine: u16, words: &[Run], source: &str) -> Vec<u8> {
    let fills: String = words.iter().map(|(word, count)| format!(".fill {count}, 4, {word:#x};")).collect();
    let mut library = compile(&format!("__asm__(\".text; {fills}\");\n{source}"), &["-nostdlib"]);
    library[18..20].copy_from_slice(&machine.to_le_bytes());
    library
}

/// A fatbin with an image for each target, such as `sm_70`, `sm_90a` or `compute_80`.
pub fn fatbin(targets: &[&str]) -> Vec<u8> {
    let mut images = Vec::new();
    for target in targets {
        let (kind, number) = target.split_once('_').unwrap();
        let mut image = [0; 96];
        image[0] = if kind == "sm" { 2 } else { 1 };
        image[4] = 64;
        image[8] = 32;
        image[28] = number.trim_end_matches('a').parse().unwrap();
        image[42] = if number.ends_with('a') { 0x10 } else { 0 };
        images.extend(image);
    }
    [&[0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0][..], &(images.len() as u64).to_le_bytes(), &images].concat()
}

/// A library that has these bytes in these sections.
pub fn library_with_sections(sections: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let arrays = sections.iter().enumerate().map(|(index, (section, bytes))| {
        let values = format!("{bytes:?}").replace('[', "{").replace(']', "}");
        format!("__attribute__((section(\"{section}\"))) const unsigned char data{index}[] = {values};\n")
    });
    compile(&(arrays.collect::<String>() + PLAIN_CODE), &[])
}

/// Where `dll` puts its PE header and its import table.
pub const PE_HEADER: usize = 0x40;
pub const PE_IMPORTS: usize = 0x400;

/// A 64-bit DLL with a section each for code, imports and a fatbin.
pub fn dll(code: &[u8], imports: &[&str], fatbin: &[u8]) -> Vec<u8> {
    // Addresses equal file offsets.
    let mut file = vec![0; 0x800 + fatbin.len()];
    let mut put = |offset: usize, bytes: &[u8]| file[offset..offset + bytes.len()].copy_from_slice(bytes);
    let word = |value: usize| (value as u32).to_le_bytes();
    put(0, b"MZ");
    put(0x3C, &word(PE_HEADER));
    put(PE_HEADER, b"PE\0\0\x64\x86\x03\0");
    put(PE_HEADER + 20, &[240, 0, 0x22, 0x20, 0x0B, 0x02]);
    let optional_header = PE_HEADER + 24;
    put(optional_header + 108, &word(16));
    put(optional_header + 120, &[word(PE_IMPORTS), word(20 * (imports.len() + 1))].concat());
    let sections = [
        (".text", 0x200, code.len(), 0x6000_0020),
        (".rdata", PE_IMPORTS, 0x400, 0x4000_0040),
        (".nv_fatb", 0x800, fatbin.len(), 0x4000_0040),
    ];
    for (index, (name, offset, size, flags)) in sections.into_iter().enumerate() {
        let header = optional_header + 240 + 40 * index;
        put(header, name.as_bytes());
        put(header + 8, &[size, offset, size, offset].map(word).concat());
        put(header + 36, &word(flags));
    }
    for (index, name) in imports.iter().enumerate() {
        let name_offset = PE_IMPORTS + 0x200 + 32 * index;
        put(PE_IMPORTS + 20 * index + 12, &word(name_offset));
        put(name_offset, name.as_bytes());
    }
    put(0x200, code);
    put(0x800, fatbin);
    file
}

/// Each finding as `level code`.
pub fn codes(report: &Report) -> Vec<String> {
    report.findings.iter().map(|finding| format!("{} {}", finding.level, finding.code)).collect()
}

pub fn finding<'a>(report: &'a Report, code: &str) -> &'a Finding {
    let found = report.findings.iter().find(|finding| finding.code == code);
    found.unwrap_or_else(|| panic!("no {code} among {:?}", report.findings))
}

/// The values, joined by spaces.
pub fn words<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
}
