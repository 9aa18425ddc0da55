//! Tiny wheels that really install.

use std::io::{Cursor, Write};
use std::path::Path;

use tfbuild::wheel::WheelName;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// Writes the wheel that `path` names, with more `headers` in its metadata. Its module's `ORIGIN` is `origin`.
pub fn write(path: &Path, headers: &str, origin: &str) {
    let name: WheelName = path.file_name().unwrap().to_str().unwrap().parse().unwrap();
    let (project, version) = (&name.distribution, &name.version);
    let info = format!("{project}-{version}.dist-info");
    let tag = &name.tags()[0];
    let mut files = vec![
        (format!("{project}/__init__.py"), format!("ORIGIN = {origin:?}\n")),
        (format!("{project}/vendored-1.dist-info/METADATA"), "Name: vendored\n".to_owned()),
        (
            format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n{headers}\n"),
        ),
        (format!("{info}/WHEEL"), format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")),
    ];
    let record: String = files.iter().map(|(file, _)| format!("{file},,\n")).collect();
    files.push((format!("{info}/RECORD"), format!("{record}{info}/RECORD,,\n")));

    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (file, text) in files {
        archive
            .start_file(file, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    fs_err::create_dir_all(path.parent().unwrap()).unwrap();
    fs_err::write(path, archive.finish().unwrap().into_inner()).unwrap();
}
