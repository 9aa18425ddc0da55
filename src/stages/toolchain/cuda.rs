//! Gets CUDA from conda-forge, and presents any toolkit in the layout that TensorFlow expects.

use std::path::Path;

use super::conda::{Environment, spec};
use super::{Mode, own};
use crate::digest;
use crate::error::{Error, Result};
use crate::probe::cuda::{self, Component, CudaInstall};
use crate::probe::fingerprint;
use crate::probe::tools::ask;
use crate::process::Command;
use crate::stages::Context;
use crate::store::record::Tool;
use crate::store::{self, Home};
use crate::values::Version;

/// What `cuda_configure` looks for.
const PACKAGES: [&str; 12] = [
    "cuda-nvcc-tools",
    "cuda-nvcc-impl",
    "cuda-nvprune",
    "cuda-cuobjdump",
    "cuda-cudart-dev",
    "cuda-driver-dev",
    "cuda-cupti-dev",
    "libcublas-dev",
    "libcusolver-dev",
    "libcurand-dev",
    "libcufft-dev",
    "libcusparse-dev",
];

pub fn environment(version: &Version, cudnn: &Version, home: &Home) -> Environment {
    let specs = [spec("cuda-version", Some(version)), spec("cudnn", Some(&cudnn.cut(2)))];
    Environment::new("cuda", specs.into_iter().chain(PACKAGES.map(str::to_owned)), home)
}

pub fn obtain(
    version: &Version,
    cudnn: &Version,
    installed: Option<&CudaInstall>,
    mode: Mode,
    context: &Context,
) -> Result<Option<Tool>> {
    let Some(found) = installed else {
        return environment(version, cudnn, &context.home).obtain(mode, context);
    };
    let nvcc = ask(Command::new(found.toolkit.root.join("bin/nvcc")).arg("--version"))?;
    let files = fingerprint::cuda(found, &context.home)?;
    Ok(Some(own("cuda", &found.toolkit.version, digest::of_json(&(nvcc, files)))))
}

pub fn link(
    version: &Version,
    cudnn: &Version,
    installed: Option<&CudaInstall>,
    context: &Context,
) -> Result<()> {
    let prefix = environment(version, cudnn, &context.home).prefix;
    let from_conda = || Some(CudaInstall { toolkit: cuda::toolkit(&prefix)?, cudnn: cuda::cudnn(&prefix) });
    let found = installed.cloned().or_else(from_conda);
    let Some(CudaInstall { toolkit, cudnn: Some(cudnn) }) = found else {
        return Err(Error::failed(
            format!("the CUDA in {} is not complete", prefix.display()),
            "install a toolkit and cuDNN yourself, and set `cuda.path`",
        ));
    };
    store::link(&context.work.stubs().join("libcuda.so.1"), &toolkit.lib.join("stubs/libcuda.so"))?;
    if !toolkit.is_plain() {
        let view = context.work.cuda();
        present(&toolkit, &view, |_| true)?;
        for part in ["bin", "nvvm", "targets"] {
            store::link(&view.join(part), &toolkit.root.join(part))?;
        }
    }
    if !cudnn.is_plain() {
        present(&cudnn, &context.work.cudnn(), |name| name.contains("cudnn"))?;
    }
    Ok(())
}

/// Makes `view` a folder with `include/` and `lib64/`, of links to the component's wanted files.
fn present(component: &Component, view: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    store::clear(view)?;
    for (part, folder) in [("include", &component.include), ("lib64", &component.lib)] {
        for entry in fs_err::read_dir(folder)?
            .flatten()
            .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        {
            store::link(&view.join(part).join(entry.file_name()), &entry.path())?;
        }
    }
    Ok(())
}
