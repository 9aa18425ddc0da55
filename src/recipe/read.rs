//! Turns the merged document into a [`Recipe`], one table at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::document::{TomlNode, TomlTable, TomlValue, yes_or_no};
use super::patch::Patch;
use super::source::{UPSTREAM, commit_id, url_or_path};
use super::{
    BazelConfig, CudaConfig, FILE_ROOTS, GpuTest, MatrixCell, Recipe, RecipeRequest, RepositoryOverride,
    Source, TestConfig, ToolChoice, ToolchainConfig, WheelNaming,
};
use crate::base::command::{Env, is_variable_name};
use crate::base::error::{Error, Result};
use crate::base::location::{Location, stays_inside};
use crate::base::secrets;
use crate::base::span::{Parsed, Span};
use crate::base::values::{Arch, InvalidValue, Version, regex};
use crate::knowledge::cpu_models::find_cpu;
use crate::knowledge::cpus::Cpu;
use crate::knowledge::gpus::GpuSpec;
use crate::knowledge::packages::Package;
use crate::knowledge::questions::ConfigureQuestion;
use crate::knowledge::releases::Release;

pub fn recipe(
    request: &RecipeRequest,
    files: &[Location],
    cell: MatrixCell,
    root: &TomlNode,
) -> Result<Recipe> {
    let family = files[0].stem();
    let version = optional(root, "tensorflow.version", tensorflow_version)?;
    let cards = list(root, "cuda.gpus", &[','], card)?;
    let (arch, cpu) = processor(root, &cards)?;
    let package = optional(root, "tensorflow.package", |node| {
        Package::named(node.word()?).map_err(|invalid| node.origin.invalid(invalid))
    })?;
    Ok(Recipe {
        name: cell.name(&family),
        family,
        cell,
        request: request.clone(),
        source: source(root, version.as_ref())?,
        beside: beside(root)?,
        version,
        package: package.unwrap_or_else(Package::full),
        patches: list(root, "tensorflow.patches", &[','], |node| Ok(node.clone()))?
            .iter()
            .map(patch)
            .collect::<Result<_>>()?,
        skip_fixes: list(root, "tensorflow.skip_fixes", &[',', ' '], fix_name)?,
        arch,
        cpu,
        python: optional(root, "target.python", python_version)?,
        cuda: root
            .get("cuda")
            .filter(|node| !node.is_removed())
            .map(|table| cuda(table, &cards))
            .transpose()?,
        toolchain: toolchain(root)?,
        wheel: wheel(root)?,
        configure: answers(root)?,
        env: variables(root, "env", environment)?,
        bazel: bazel(root)?,
        image: optional(root, "container.image", image)?,
        files: files.to_vec(),
        test: TestConfig {
            without_keras: false,
            script: optional(root, "test.script", existing_file)?,
            gpu: optional(root, "test.gpu", gpu_test)?.unwrap_or_default(),
        },
    })
}

fn optional<T>(root: &TomlNode, path: &str, read: impl FnOnce(&TomlNode) -> Parsed<T>) -> Parsed<Option<T>> {
    root.at(path).map(read).transpose()
}

fn list<T>(
    root: &TomlNode,
    path: &str,
    separators: &[char],
    read: impl Fn(&TomlNode) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    root.at(path).map_or(Ok(Vec::new()), |node| node.split(separators)?.iter().map(read).collect())
}

/// The entries of a table that may be absent or removed.
fn entries<'a>(root: &'a TomlNode, path: &str) -> Parsed<&'a TomlTable> {
    static EMPTY: TomlTable = TomlTable::new();
    root.at(path).filter(|node| !node.is_removed()).map_or(Ok(&EMPTY), TomlNode::table)
}

/// Text that must match `pattern`.
fn matching(node: &TomlNode, pattern: &regex::Regex, what: &str, example: &str) -> Parsed<String> {
    let text = node.word()?;
    if pattern.is_match(text) {
        Ok(text.to_owned())
    } else {
        Err(node.origin.error(format!("`{text}` is not {what}"), format!("write it like {example}")))
    }
}

fn tensorflow_version(node: &TomlNode) -> Parsed<Version> {
    let version: Version = node.parsed().map_err(|mut error| {
        error.help = format!("{}; a branch such as master goes in `ref`", error.help);
        error
    })?;
    Release::complete(&version).map_err(|invalid| node.origin.invalid(invalid))
}

fn python_version(node: &TomlNode) -> Parsed<Version> {
    let text = node.word()?.to_lowercase();
    let tag = regex!(r"^(?:cp|py)([23])([0-9]+)$").replace(&text, "$1.$2");
    let version = tag
        .trim_start_matches("python")
        .parse::<Version>()
        .map_err(|invalid| node.origin.invalid(invalid))?;
    if version.precision() < 2 {
        return Err(node.origin.error(
            format!("Python {version} needs a minor version"),
            "write it like \"3.11\", or leave the key out for the newest that fits",
        ));
    }
    Ok(version)
}

fn source(root: &TomlNode, version: Option<&Version>) -> Parsed<Source> {
    if let Some(source) = root.at("tensorflow.source") {
        if let Some(other) = ["git", "ref", "commit"].iter().find_map(|key| root.at("tensorflow")?.get(key)) {
            return Err(other.origin.error(
                "`source` already says where the tree comes from",
                "keep either `source`, or `git`, `ref` and `commit`",
            ));
        }
        return Source::read(source);
    }
    let commit = optional(root, "tensorflow.commit", commit_id)?;
    let reference = optional(root, "tensorflow.ref", |node| Ok(node.word()?.to_owned()))?;
    let reference =
        reference.or_else(|| version.map(Version::tag)).or_else(|| commit.clone()).ok_or_else(|| {
            let origin = &root.get("tensorflow").unwrap_or(root).origin;
            origin.error(
                "the recipe does not say which TensorFlow to build",
                "under [tensorflow], add `version = \"2.14.1\"` or `ref = \"master\"`",
            )
        })?;
    let git = optional(root, "tensorflow.git", url_or_path)?.unwrap_or_else(|| UPSTREAM.to_owned());
    Ok(Source::Git { git, reference, commit })
}

fn beside(root: &TomlNode) -> Parsed<BTreeMap<String, Source>> {
    let mut sources = BTreeMap::new();
    for (name, entry) in entries(root, "tensorflow.beside")? {
        if !regex!(r"^\w[\w.-]*$").is_match(name) || name == "tensorflow" {
            return Err(entry.key.error(
                format!("`{name}` cannot name a folder beside the tree"),
                "give a plain folder name other than `tensorflow`",
            ));
        }
        sources.insert(name.clone(), Source::read(&entry.node)?);
    }
    Ok(sources)
}

fn patch(node: &TomlNode) -> Result<Patch> {
    let (name, file) = (node.word()?, node.location()?);
    let shipped = Location::shipped_files("patches");
    let location = if file.is_file() { Some(&file) } else { shipped.get(name) };
    let location = location.ok_or_else(|| {
        let near = InvalidValue::unknown("patch", name, shipped.keys().copied());
        node.origin.error(format!("`{name}` is neither a built-in patch nor a file ({file})"), near.help)
    })?;
    Patch::load(location).map_err(|error| match error {
        Error::Usage(invalid) => node.origin.invalid(invalid).into(),
        other => other,
    })
}

fn fix_name(node: &TomlNode) -> Parsed<String> {
    let (name, known) = (node.word()?, Patch::skippable_names());
    if known.contains(name) {
        Ok(name.to_owned())
    } else {
        Err(node.origin.invalid(InvalidValue::unknown("fix", name, known)))
    }
}

/// An entry of `cuda.gpus`.
struct GpuEntry {
    name: String,
    spec: GpuSpec,
    origin: Span,
}

fn card(node: &TomlNode) -> Parsed<GpuEntry> {
    let name = node.word()?;
    let spec = GpuSpec::named(name).map_err(|invalid| node.origin.invalid(invalid))?;
    Ok(GpuEntry { name: name.to_owned(), spec, origin: node.origin.clone() })
}

/// The architecture and the CPU. A CPU implies its architecture, and so does a GPU that comes with one.
fn processor(root: &TomlNode, cards: &[GpuEntry]) -> Parsed<(Arch, Option<&'static Cpu>)> {
    let requested = optional(root, "target.arch", TomlNode::parsed::<Arch>)?;
    let likely =
        requested.or_else(|| cards.iter().find_map(|card| Some(card.spec.host?.arch))).unwrap_or(Arch::HOST);
    let cpu = optional(root, "target.cpu", |node| {
        find_cpu(node.word()?, likely).map_err(|invalid| node.origin.invalid(invalid))
    })?;
    let arch = requested.or(cpu.map(|cpu| cpu.arch)).unwrap_or(likely);
    for card in cards {
        card.spec.fits(&card.name, arch).map_err(|invalid| card.origin.invalid(invalid))?;
    }
    Ok((arch, cpu))
}

fn cuda(table: &TomlNode, cards: &[GpuEntry]) -> Parsed<CudaConfig> {
    let path = |key| optional(table, key, tool_path);
    Ok(CudaConfig {
        version: optional(table, "version", TomlNode::parsed)?,
        cudnn: optional(table, "cudnn", TomlNode::parsed)?,
        nccl: optional(table, "nccl", TomlNode::parsed)?,
        tensorrt: optional(table, "tensorrt", TomlNode::parsed)?,
        path: path("path")?,
        cudnn_path: path("cudnn_path")?,
        capabilities: list(table, "capabilities", &[',', ';', ' '], TomlNode::parsed)?,
        gpus: cards.iter().map(|card| (card.name.clone(), card.spec.capability)).collect(),
    })
}

fn toolchain(root: &TomlNode) -> Parsed<ToolchainConfig> {
    let version = |path| {
        optional(root, path, |node| match tool(node)? {
            ToolChoice::Hermetic => Err(node
                .origin
                .error("only the compiler can be `hermetic`", "write a version, \"system\" or a path")),
            other => Ok(other),
        })
    };
    let requirement = |node: &TomlNode| {
        matching(
            node,
            regex!(r"^[A-Za-z0-9](?-u:[\w.-])*\s*([\[<>=!~;@(].*)?$"),
            "a Python requirement",
            "\"numpy==1.26.4\"",
        )
        .map(|text| secrets::seal_urls(&text))
    };
    Ok(ToolchainConfig {
        bazel: version("toolchain.bazel")?,
        compiler: optional(root, "toolchain.compiler", tool)?,
        python: version("toolchain.python")?,
        jdk: version("toolchain.jdk")?,
        patchelf: version("toolchain.patchelf")?,
        requirements: list(root, "toolchain.requirements", &[], requirement)?,
        bundled_compilers: None,
    })
}

fn tool<Name: FromStr<Err = InvalidValue>>(node: &TomlNode) -> Parsed<ToolChoice<Name>> {
    Ok(match node.word()?.to_lowercase().as_str() {
        "system" => ToolChoice::System,
        "hermetic" => ToolChoice::Hermetic,
        path if path.contains('/') => ToolChoice::Path(tool_path(node)?),
        _ => ToolChoice::Named(node.parsed().map_err(|mut error| {
            if !error.help.contains("system") {
                error.help = "write a version, \"system\" for the one on your PATH, or a path".to_owned();
            }
            error
        })?),
    })
}

fn wheel(root: &TomlNode) -> Parsed<WheelNaming> {
    let field =
        |path, pattern, what, example| optional(root, path, |node| matching(node, pattern, what, example));
    Ok(WheelNaming {
        name: field(
            "wheel.name",
            regex!(r"^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$"),
            "a package name",
            "\"tensorflow-gpu\"",
        )?,
        suffix: field(
            "wheel.suffix",
            regex!(r"^[-.]?(a|b|rc|post|dev)[0-9]+$"),
            "a version suffix",
            "\"rc1\", \".post1\" or \".dev20240131\"",
        )?
        .map(|suffix| {
            regex!(r"^(post|dev)").replace(suffix.trim_start_matches(['-', '.']), ".$1").into_owned()
        }),
        local: field(
            "wheel.local",
            regex!(r"^\+?[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$"),
            "a local version",
            "\"cuda118\"",
        )?
        .map(|local| local.trim_start_matches('+').to_lowercase().replace(['-', '_'], ".")),
        platform: field(
            "wheel.platform",
            regex!(r"^manylinux(1|2010|2014|_2_[0-9]+)?$"),
            "a manylinux tag",
            "\"manylinux2014\", \"manylinux_2_28\", or \"manylinux\" for the oldest that fits",
        )?,
    })
}

fn variables(root: &TomlNode, path: &str, read: impl Fn(&str, &TomlNode) -> Parsed<String>) -> Parsed<Env> {
    let mut variables = Env::new();
    // The secrets come first, since another value may repeat one.
    let mut entries: Vec<_> = entries(root, path)?.iter().collect();
    entries.sort_by_key(|(name, _)| !secrets::is_secret_name(name));
    for (name, entry) in entries {
        if !is_variable_name(name) {
            return Err(entry.key.error(
                format!("`{name}` is not the name of a variable"),
                "use letters, digits and underscores",
            ));
        }
        variables.insert(name.clone(), secrets::seal_variable(name, &read(name, &entry.node)?));
    }
    Ok(variables)
}

/// `configure` takes its answers from the environment, so scripts export them, and people paste them under `[env]`.
fn answers(root: &TomlNode) -> Parsed<Env> {
    let mut answers = variables(root, "configure", answer)?;
    for (name, entry) in entries(root, "env")?.iter().filter(|(name, _)| is_question(name)) {
        let value = answer(name, &entry.node)?;
        if *answers.entry(name.clone()).or_insert_with(|| value.clone()) != value {
            let message = format!("[env] and [configure] give {name} different values");
            return Err(entry.node.origin.error(message, "keep the one under [configure]"));
        }
    }
    Ok(answers)
}

fn is_question(name: &str) -> bool {
    ConfigureQuestion::all().iter().any(|question| question.variable == name)
}

fn variable(node: &TomlNode) -> Parsed<String> {
    match node.value {
        TomlValue::Bool(flag) => Ok(u8::from(flag).to_string()),
        _ => Ok(node.text()?.to_owned()),
    }
}

fn environment(name: &str, node: &TomlNode) -> Parsed<String> {
    if name == "CC" {
        return Err(node
            .origin
            .error("the compiler is not chosen through CC", "set `toolchain.compiler` instead"));
    }
    // `configure` takes its answers from the environment, and copies this one too.
    if name == "LD_LIBRARY_PATH" || is_question(name) {
        return unescaped(node, "leave it out; a link can give a folder a plainer name");
    }
    variable(node)
}

/// A value that `configure` writes between quotes.
fn unescaped(node: &TomlNode, help: &str) -> Parsed<String> {
    let text = variable(node)?;
    if text.contains(['"', '\\']) {
        let message = "`configure` would write this quote or backslash into Bazel's rc file unescaped";
        return Err(node.origin.error(message, help));
    }
    Ok(text)
}

/// Reads the path of CUDA or a tool. It must need no escaping, since it becomes an answer to `configure`.
fn tool_path(node: &TomlNode) -> Parsed<PathBuf> {
    unescaped(node, "give the path of a link that has a plainer name")?;
    Ok(node.location()?.path().to_owned())
}

/// Old `configure` scripts take only 0 and 1 for yes and no, and none quotes what it writes.
fn answer(name: &str, node: &TomlNode) -> Parsed<String> {
    let text = unescaped(node, "pass such a value through `bazel.flags`")?;
    if !ConfigureQuestion::is_yes_or_no(name) {
        return Ok(text);
    }
    let flag = yes_or_no(&text).ok_or_else(|| {
        node.origin.error(format!("{name} is a yes-or-no question"), "write `true` or `false`")
    })?;
    Ok(u8::from(flag).to_string())
}

fn bazel(root: &TomlNode) -> Parsed<BazelConfig> {
    let target = |node: &TomlNode| {
        matching(node, regex!(r"^(@[\w.-]*)?//\S*$"), "a Bazel label", "\"//tensorflow:libtensorflow.so\"")
    };
    let mut repositories = BTreeMap::new();
    for (name, entry) in
        entries(root, "bazel.repositories")?.iter().filter(|(_, entry)| !entry.node.is_removed())
    {
        if !regex!(r"(?-u)^[A-Za-z][\w.+~-]*$").is_match(name) {
            return Err(entry.key.error(
                format!("`{name}` is not the name of a repository"),
                "give Bazel's name for it, without the @",
            ));
        }
        repositories.insert(name.clone(), repository(&entry.node)?);
    }
    Ok(BazelConfig {
        flags: optional(root, "bazel.flags", flags)?.unwrap_or_default(),
        targets: list(root, "bazel.targets", &[' '], target)?,
        downloads: optional(root, "bazel.downloads", TomlNode::flag)?.unwrap_or(true),
        repositories,
    })
}

/// Flags as a list or as one line. `--define x=y` and `-c opt` are two arguments either way.
fn flags(node: &TomlNode) -> Parsed<Vec<String>> {
    let mut flags = Vec::new();
    for item in node.items() {
        let text = item.word()?;
        let is_line = !matches!(node.value, TomlValue::List(_))
            || regex!(r"^-(?-u:[\w-])+ |\s--(?-u:\w)").is_match(text);
        let words = if is_line { shlex::split(text) } else { Some(vec![text.to_owned()]) };
        flags.extend(words.ok_or_else(|| {
            item.origin
                .error("a quote in these flags is not closed", "close it, or write the flags as a list")
        })?);
    }
    // The planner reorders `--config` groups, and expects each to be one word.
    while let Some(at) = flags.windows(2).position(|pair| pair[0] == "--config") {
        let group = flags.remove(at + 1);
        flags[at] = format!("--config={group}");
    }
    let flags = secrets::seal_flags(&flags);
    match flags.first() {
        Some(first) if !first.starts_with('-') => Err(node.origin.error(
            format!("`{first}` is not a flag"),
            "flags start with `--`; labels go in `bazel.targets`",
        )),
        _ => Ok(flags),
    }
}

fn repository(table: &TomlNode) -> Parsed<RepositoryOverride> {
    let overlay = |node: &TomlNode| {
        let folder = node.location()?;
        folder
            .files()
            .map_err(|error| node.origin.error(error.to_string(), "give a folder, relative to the recipe"))?;
        Ok(folder)
    };
    let mut files = BTreeMap::new();
    for (destination, entry) in entries(table, "files")? {
        if !stays_inside(Path::new(destination)) {
            return Err(entry.key.error(
                format!("`{destination}` is outside the repository"),
                "give a relative path without `..`",
            ));
        }
        let from = entry.node.word()?;
        if !FILE_ROOTS.iter().any(|root| from.starts_with(root)) {
            return Err(entry.node.origin.error(
                format!("`{from}` must start with one of {}", FILE_ROOTS.join(", ")),
                "files of your own go in an `overlay` folder",
            ));
        }
        files.insert(PathBuf::from(destination), from.to_owned());
    }
    Ok(RepositoryOverride {
        source: table.get("source").filter(|node| !node.is_removed()).map(Source::read).transpose()?,
        folder: optional(table, "folder", |node| Ok(node.word()?.into()))?,
        overlay: optional(table, "overlay", overlay)?,
        files,
    })
}

fn image(node: &TomlNode) -> Parsed<String> {
    let name = node.word()?;
    if name.starts_with(['/', '.', '~']) || name.ends_with(".sif") {
        return Ok(node.location()?.path().display().to_string());
    }
    matching(node, regex!(r"^\w[\w.:/@-]*$"), "the name of an image", "\"ubuntu:18.04\" or \"./image.sif\"")
}

fn existing_file(node: &TomlNode) -> Parsed<Location> {
    let file = node.location()?;
    if file.is_file() {
        Ok(file)
    } else {
        Err(node.origin.error(
            format!("there is no file {file}"),
            "give the path of a Python script, relative to the recipe",
        ))
    }
}

fn gpu_test(node: &TomlNode) -> Parsed<GpuTest> {
    match variable(node)?.to_lowercase().as_str() {
        "required" | "1" => Ok(GpuTest::Required),
        "auto" => Ok(GpuTest::Auto),
        "skip" | "0" => Ok(GpuTest::Skip),
        other => {
            Err(node.origin.invalid(InvalidValue::unknown("GPU test", other, ["required", "auto", "skip"])))
        }
    }
}
