//! Facts about TensorFlow and its tools. Each table under `data/` cites its sources and is parsed on first use.

pub mod bazel;
pub mod builder;
pub mod condition;
pub mod conflicts;
pub mod cpu_models;
pub mod cpus;
pub mod cuda;
pub mod debian;
pub mod eras;
pub mod explain;
mod gpu_names;
pub mod gpus;
pub mod hermetic;
pub mod libraries;
pub mod limits;
pub mod measured;
pub mod mirrors;
pub mod official;
pub mod packages;
pub mod pattern;
pub mod questions;
pub mod releases;
pub mod routes;
pub mod runtime;
pub mod scripts;
pub mod toolchains;
pub mod tree;
mod words;

/// Declares an embedded table. A unit test parses every one, so a bad table cannot ship.
macro_rules! table {
    ($name:ident: $type:ty = $file:literal) => {
        static $name: std::sync::LazyLock<$type> = std::sync::LazyLock::new(|| {
            toml::from_str(include_str!(concat!("data/", $file))).expect(concat!($file, " is valid"))
        });

        #[test]
        fn the_table_parses() {
            std::sync::LazyLock::force(&$name);
        }
    };
}

use table;
