//! Fills a stock with a build's tools, for this machine or another.

use std::cell::RefCell;

use super::stock::{Destination, Stock};
use super::{Cross, auditwheel, bazel, compiler, cuda, patchelf, program, python};
use crate::error::Result;
use crate::plan::Tool;
use crate::resolve::Provided;
use crate::stages::Context;
use crate::store::Missing;

pub struct Order {
    pub stock: Stock,
    pub destination: Destination,
    /// One that cannot be had does not stop the others, so that the user hears of all at once.
    missing: RefCell<Vec<Missing>>,
}

impl Order {
    pub fn new(stock: Stock, destination: Destination) -> Self {
        Self { stock, destination, missing: RefCell::default() }
    }

    /// Adds all that [`super::provide`] would download for `tool`.
    pub fn add(&self, tool: &Tool, context: &Context) -> Result<()> {
        let home = &context.home;
        match tool {
            Tool::Bazel(wanted) => bazel::vendor(wanted, self, context),
            Tool::Python(wanted) => python::vendor(wanted, self, context),
            Tool::Launcher { version } => python::launcher(version, home).vendor(self, context),
            Tool::Auditwheel => auditwheel::vendor(self, context),
            Tool::Compiler { name, path: None, sysroot } => {
                compiler::vendor(name, sysroot.as_ref(), self, context)
            }
            Tool::Program { name, package } => {
                program::environment(name, package, home).vendor(self, context)
            }
            Tool::Patchelf { from: Provided::Fetched(version) } => {
                patchelf(version.as_ref(), home).vendor(self, context)
            }
            Tool::Cuda { version, cudnn, installed: None } => cuda::vendor(version, cudnn, self, context),
            Tool::Cross { arch, python } => Cross::new(*arch, python, home).vendor(self, context),
            Tool::Compiler { .. }
            | Tool::Patchelf { .. }
            | Tool::Cuda { .. }
            | Tool::Processor
            | Tool::LocalCuda { .. } => Ok(()),
        }
    }

    /// Notes `what` as missing if getting it failed.
    pub fn or_missing<T>(&self, got: Result<T>, what: Missing) -> Result<Option<T>> {
        match got {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                self.lacks(what.because(error)?);
                Ok(None)
            }
        }
    }

    pub fn lacks(&self, what: Missing) {
        let mut missing = self.missing.borrow_mut();
        if !missing.iter().any(|known| (&known.file, &known.sha256) == (&what.file, &what.sha256)) {
            missing.push(what);
        }
    }

    pub fn missing(&self) -> Vec<Missing> {
        self.missing.borrow().clone()
    }
}
