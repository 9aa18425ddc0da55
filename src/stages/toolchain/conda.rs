//! Installs packages from conda-forge, with no conda. All async code is in this file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rattler::install::Installer;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, ChannelConfig, GenericVirtualPackage, MatchSpec, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::{Gateway, RepoData};
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

use super::{Mode, keep};
use crate::error::{Error, Result};
use crate::process::signals;
use crate::stages::Context;
use crate::store::Home;
use crate::store::record::{Tool, ToolPackage};
use crate::values::{Arch, Version};

pub const CHANNEL: &str = "conda-forge";
/// Bazel 8 asks for these in order to build Java, which no wheel has.
const NOT_NEEDED: [&str; 2] = ["ijar", "singlejar"];
const NETWORK_HELP: &str = "check your network and proxy settings, or name a mirror with --conda-channel";

/// A set of packages, in a folder of its own in the home. The first is the tool that it is for.
pub struct Environment {
    name: String,
    specs: Vec<String>,
    pub prefix: PathBuf,
}

impl Environment {
    pub fn new(name: &str, specs: impl IntoIterator<Item = impl Into<String>>, home: &Home) -> Self {
        let specs: Vec<String> = specs.into_iter().map(Into::into).collect();
        Self { name: name.to_owned(), prefix: home.tool(name, &specs), specs }
    }

    pub fn obtain(&self, mode: Mode, context: &Context) -> Result<Option<Tool>> {
        keep(&self.prefix, mode, context, || install(&self.name, &self.specs, &self.prefix, context))
    }

    pub fn ensure(&self, context: &Context) -> Result<Tool> {
        Ok(self.obtain(Mode::Install, context)?.expect("installed"))
    }
}

pub fn spec(package: &str, version: Option<&Version>) -> String {
    version.map_or(package.to_owned(), |version| format!("{package} {version}.*"))
}

pub fn platform(arch: Arch) -> String {
    if arch == Arch::X86_64 { "linux-64".to_owned() } else { format!("linux-{arch}") }
}

/// The versions of `package` that the channel has for this machine, oldest first.
pub fn versions(package: &str, context: &Context) -> Result<Vec<Version>> {
    let available = block_on(query(&[package.to_owned()], false, context))?;
    let mut versions: Vec<_> = available
        .iter()
        .flat_map(RepoData::iter)
        .filter_map(|record| record.package_record.version.as_str().parse().ok())
        .collect();
    versions.sort();
    versions.dedup();
    Ok(versions)
}

pub fn install(name: &str, specs: &[String], prefix: &Path, context: &Context) -> Result<Tool> {
    let wanted = specs.join(", ");
    context.status(format!("installing {wanted} from {CHANNEL}"));
    let records = block_on(async {
        let records = solve(&query(specs, true, context).await?, specs).map_err(|error| {
            error.while_doing(
                format!("{CHANNEL} has no {wanted} for this machine"),
                "choose another version under [toolchain], or give `system` or a path there",
            )
        })?;
        let installer = Installer::new()
            .with_package_cache(PackageCache::new(context.home.conda().join("packages")))
            .with_download_client(client()?);
        let installed = installer.install(prefix, records.clone()).await;
        installed.map_err(|error| {
            Error::caused_by(&error).while_doing(format!("cannot install {wanted}"), NETWORK_HELP)
        })?;
        Ok(records)
    })?;
    let main = records
        .iter()
        .find(|record| specs[0].split(' ').next() == Some(record.package_record.name.as_normalized()));
    let mut packages: Vec<_> = records
        .iter()
        .map(|record| ToolPackage {
            file: record.identifier.to_string(),
            sha256: record.package_record.sha256.map(hex::encode).unwrap_or_default(),
        })
        .collect();
    packages.sort();
    let version = main.map(|record| record.package_record.version.to_string()).unwrap_or_default();
    Ok(Tool { name: name.to_owned(), version, origin: CHANNEL.to_owned(), fingerprint: None, packages })
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let interrupted = async {
        loop {
            signals::check()?;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        tokio::select! {
            result = work => result,
            result = interrupted => result,
        }
    })
}

fn client() -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder().user_agent(concat!("tfbuild/", env!("CARGO_PKG_VERSION")));
    Ok(builder.connect_timeout(Duration::from_secs(30)).read_timeout(Duration::from_secs(180)).build()?)
}

fn match_specs(specs: &[String]) -> Result<Vec<MatchSpec>> {
    specs
        .iter()
        .map(|spec| {
            MatchSpec::from_str(spec, ParseStrictness::Lenient).map_err(|error| Error::caused_by(&error))
        })
        .collect()
}

async fn query(specs: &[String], with_dependencies: bool, context: &Context<'_>) -> Result<Vec<RepoData>> {
    if context.settings.offline {
        return Err(Error::failed(
            format!("{} is not in the home yet, and --offline is set", specs[0]),
            "run once without --offline; `--set bazel.downloads=false` keeps only Bazel from downloading",
        ));
    }
    let name = context.settings.conda_channel.as_deref().unwrap_or(CHANNEL);
    let channel = Channel::from_str(name, &ChannelConfig::default_with_root_dir(std::env::current_dir()?))
        .map_err(|error| {
            Error::usage(format!("--conda-channel: {error}"), "give the URL of a mirror of conda-forge")
        })?;
    let platforms = [platform(Arch::HOST).parse().expect("a conda platform"), Subdir::NoArch];
    let gateway =
        Gateway::builder().with_client(client()?).with_cache_dir(context.home.conda().join("index")).finish();
    let found = gateway.query([channel], platforms, match_specs(specs)?).recursive(with_dependencies).await;
    Ok(found
        .map_err(|error| {
            Error::caused_by(&error).while_doing(format!("cannot read the index of {CHANNEL}"), NETWORK_HELP)
        })?
        .repodata)
}

fn solve(available: &[RepoData], specs: &[String]) -> Result<Vec<RepoDataRecord>> {
    let machine = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)
        .map_err(|error| Error::caused_by(&error))?;
    let mut records: Vec<_> = available.iter().flat_map(RepoData::iter).cloned().collect();
    for record in &mut records {
        record
            .package_record
            .depends
            .retain(|spec| !NOT_NEEDED.iter().any(|name| spec.split(' ').next() == Some(name)));
    }
    let task = SolverTask {
        specs: match_specs(specs)?,
        virtual_packages: machine.into_iter().map(GenericVirtualPackage::from).collect(),
        ..SolverTask::from_iter([&records])
    };
    Ok(resolvo::Solver.solve(task).map_err(|error| Error::caused_by(&error))?.records)
}
