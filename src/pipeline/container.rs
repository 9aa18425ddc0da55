//! Runs a whole build inside an image: tfbuild starts itself there, and probes there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::digest;
use crate::error::{Error, Result};
use crate::probe::tools::which;
use crate::process::{self, Command};
use crate::recipe::Recipe;
use crate::settings::Settings;

/// Set for the tfbuild inside, so that it builds rather than starting another container.
const INSIDE: &str = "TFBUILD_IN_CONTAINER";
const PROGRAM: &str = "/tmp/tfbuild";
/// Variables that name certificates, which an old image lacks or has let expire.
const CERTIFICATES: [&str; 5] =
    ["SSL_CERT_FILE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"];

/// The image that the recipe asks for, unless this is running in it already.
pub fn image_to_enter(recipe: &Recipe) -> Option<&str> {
    recipe.image.as_deref().filter(|_| std::env::var_os(INSIDE).is_none())
}

/// Runs `tfbuild ARGUMENTS` in `image`, with our standard streams, and returns its exit status.
pub fn run(
    image: &str,
    recipe: &Recipe,
    arguments: &[String],
    settings: &Settings,
    out: &Path,
) -> Result<u8> {
    settings.home().open()?;
    let command = command(&engine(image, settings)?, image, recipe, settings, out)?.args(arguments);
    let status = process::run_attached(&command)?;
    // These are tfbuild's own statuses; a loader that cannot start it ends with 1 too, and says why.
    match status.code() {
        Some(code @ (0..=3 | 129..=143)) => Ok(code as u8),
        _ => Err(Error::failed(
            format!("{} could not run tfbuild in {image} ({status})", command.program_name()),
            "check the image's name; an old image needs the portable tfbuild binary, and the engine may need --container-arg",
        )),
    }
}

fn engine(image: &str, settings: &Settings) -> Result<PathBuf> {
    let usual: &[&str] = if Path::new(image).is_absolute() {
        &["apptainer", "singularity"]
    } else {
        &["podman", "docker", "apptainer", "singularity"]
    };
    let found = match &settings.container_engine {
        Some(engine) if engine.contains('/') => Some(PathBuf::from(engine)),
        Some(engine) => which(engine),
        None => usual.iter().find_map(|engine| which(engine)),
    };
    found.ok_or_else(|| {
        let wanted = settings.container_engine.clone().unwrap_or_else(|| usual.join(" or "));
        Error::failed(
            format!("the recipe builds in {image}, and there is no {wanted} on PATH"),
            "install one, or build on this machine with `--set container=false`",
        )
    })
}

fn command(engine: &Path, image: &str, recipe: &Recipe, settings: &Settings, out: &Path) -> Result<Command> {
    let (home, here) = (settings.home(), std::env::current_dir()?);
    // Tools are chosen for the image's C library, so each image has its own. The caches are shared.
    let own = |root: &Path| root.join("containers").join(digest::short(&image));
    let (tools, work) = (own(home.root()).join("tools"), own(settings.work_root()));
    for folder in [&tools, &work, &home.tools(), out] {
        fs_err::create_dir_all(folder)?;
    }
    let certificates = CERTIFICATES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    let read = recipe
        .local_paths()
        .into_iter()
        .chain(certificates)
        .chain(settings.distdir.clone())
        .chain(settings.bazelrc.clone());
    let writable = BTreeSet::from([home.root().to_owned(), work.clone(), out.to_owned(), here.clone()]);
    let read: BTreeSet<_> = read
        .filter(|path| path.exists() && !writable.iter().any(|folder| path.starts_with(folder)))
        .collect();
    let bind = |from: &Path, to: &Path, mode: &str| format!("{}:{}:{mode}", from.display(), to.display());
    let mounts = (read.iter().map(|path| bind(path, path, "ro")))
        .chain(writable.iter().map(|path| bind(path, path, "rw")))
        .chain([
            bind(&tools, &home.tools(), "rw"),
            bind(&std::env::current_exe()?, Path::new(PROGRAM), "ro"),
        ]);

    let mut variables = settings.as_variables();
    variables.extend([("TFBUILD_WORK_DIR", work.display().to_string()), (INSIDE, "1".to_owned())]);
    let passed = [Command::network_variables(), settings.pass_env.clone()]
        .concat()
        .into_iter()
        .filter_map(|name| Some((std::env::var(&name).ok()?, name)));
    let variables: Vec<_> = passed
        .map(|(value, name)| (name, value))
        .chain(variables.into_iter().map(|(name, value)| (name.to_owned(), value)))
        .collect();

    // Values travel in the engine's environment, where other users cannot read them.
    let mut command = Command::default().arg(engine);
    let kind = command.program_name().into_owned();
    if kind.contains("apptainer") || kind.contains("singularity") {
        command = command
            .args(["exec", "--cleanenv", "--pwd"])
            .arg(here)
            .args(mounts.flat_map(|mount| ["--bind".to_owned(), mount]));
        let prefix = if kind.contains("apptainer") { "APPTAINERENV_" } else { "SINGULARITYENV_" };
        command.env.extend(variables.into_iter().map(|(name, value)| (format!("{prefix}{name}"), value)));
        let is_reference = !Path::new(image).is_absolute() && !image.contains("://");
        Ok(command
            .args(&settings.container_arg)
            .arg(if is_reference { format!("docker://{image}") } else { image.to_owned() })
            .arg(PROGRAM))
    } else {
        let (user, group) = (rustix::process::getuid(), rustix::process::getgid());
        let as_caller = if kind.contains("podman") && !user.is_root() {
            "--userns=keep-id".to_owned()
        } else {
            format!("--user={}:{}", user.as_raw(), group.as_raw())
        };
        command = command
            .args([
                "run",
                "--rm",
                "--network=host",
                "--security-opt=label=disable",
                &as_caller,
                "--entrypoint",
                PROGRAM,
                "--workdir",
            ])
            .arg(here);
        command = command
            .args(mounts.map(|mount| format!("--volume={mount}")))
            .args(variables.iter().map(|(name, _)| format!("--env={name}")));
        command.env.extend(variables);
        Ok(command.args(&settings.container_arg).arg(image))
    }
}
