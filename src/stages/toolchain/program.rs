//! Small programs that a build calls and a machine may lack, such as `xxd`.

use super::Mode;
use super::conda::Environment;
use crate::error::Result;
use crate::plan::program_folders;
use crate::stages::Context;
use crate::store::{self, Home, record::Tool};

pub fn environment(name: &str, package: &str, home: &Home) -> Environment {
    Environment::new(name, [package], home).at(program_folders(home, name, package).0)
}

pub fn obtain(name: &str, package: &str, mode: Mode, context: &Context) -> Result<Option<Tool>> {
    let (prefix, alone) = program_folders(&context.home, name, package);
    environment(name, package, &context.home).obtain_adjusted(mode, context, |_| {
        Ok(store::link(&alone.join(name), &prefix.join("bin").join(name))?)
    })
}
