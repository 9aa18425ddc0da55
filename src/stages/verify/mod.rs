//! Installs the wheel in a fresh environment, outside the tree, and makes it compute.

use super::Context;
use super::toolchain::Cross;
use super::toolchain::python::{Venv, base_of_build};
use crate::error::{Error, Result};
use crate::plan::Verification;
use crate::process::{self, Command};
use crate::recipe::GpuTest;
use crate::store::record::Verified;
use crate::values::Arch;
use crate::{store, wheel};

/// The script that checks each package. It writes where it computed into the file that it is given.
const CHECKS: [(&str, &str); 2] = [
    ("tensorflow", include_str!("checks/tensorflow.py")),
    ("tflite-runtime", include_str!("checks/tflite_runtime.py")),
];

pub fn run(verification: &Verification, context: &Context) -> Result<Verified> {
    let (wheel, _) = wheel::find_in(&context.work.wheel())?;
    let kept = |error: Error| {
        error.while_doing(
            "the wheel failed verification",
            format!("it was not published; it is kept at {}", wheel.display()),
        )
    };
    check(verification, context).map_err(kept)
}

fn check(verification: &Verification, context: &Context) -> Result<Verified> {
    let folder = context.work.verify();
    store::clear(&folder)?;
    let python = install(verification, context)?
        .dir(&folder)
        .env("HOME", &folder)
        .env("PYTHONNOUSERSITE", "1")
        .inherit(&context.settings.pass_env);
    let python = python.env("TFBUILD_TREE", context.work.tree()).envs(&verification.env);

    context.status("computing with the installed wheel");
    let (_, script) =
        CHECKS.iter().find(|(package, _)| *package == verification.package).ok_or_else(|| {
            Error::usage(
                format!("there are no checks for `{}`", verification.package),
                "make the script again with `tfbuild plan --script`",
            )
        })?;
    store::write(&folder.join("check.py"), script)?;
    let gpu = serde_json::json!(verification.gpu);
    process::run_checked(
        &python.clone().args(["check.py", "device", gpu.as_str().unwrap_or_default()]),
        context.log,
    )?;
    let on_gpu = fs_err::read_to_string(folder.join("device"))? == "gpu";
    if verification.gpu == GpuTest::Required && !on_gpu {
        return Err(Error::failed(
            "`test.gpu` is `required`, and the work did not run on a GPU",
            "build on a machine with a GPU, or set `test.gpu = \"auto\"`",
        ));
    }
    if let Some(script) = &verification.script {
        context.status(format!("running {script}"));
        store::write(&folder.join("recipe_test.py"), script.read()?)?;
        process::run_checked(&python.arg("recipe_test.py"), context.log)?;
    }
    Ok(if on_gpu { Verified::Gpu } else { Verified::Cpu })
}

/// Returns the Python that has the wheel.
fn install(verification: &Verification, context: &Context) -> Result<Command> {
    let ((wheel, name), folder) = (wheel::find_in(&context.work.wheel())?, context.work.verify());
    let (base, version) = base_of_build(context)?;
    context.status(format!("installing {name}"));
    let venv = Venv::create(&base, &version, &folder.join("env"), false, context)?;
    let pip = venv.pip("install", context.settings.offline, context).arg("--no-compile").arg(wheel);
    let Some(cpu) = &verification.emulate else {
        process::run_checked(&pip, context.log)?;
        return Ok(Command::new(venv.python()));
    };
    // The target's numpy is Debian's: PyPI has no wheel of it for POWER.
    let (site, platform) =
        (folder.join("site-packages"), name.platform.split('.').next().unwrap_or_default());
    process::run_checked(
        &pip.args(["--no-deps", "--platform", platform, "--target"]).arg(&site),
        context.log,
    )?;
    let arch = Arch::ALL.into_iter().find(|arch| platform.ends_with(arch.name())).unwrap_or(Arch::HOST);
    Ok(Cross::new(arch, &version, &context.home).emulated_python(cpu, &site))
}
