use std::path::PathBuf;

use tfbuild::error::Result;
use tfbuild::index::{self, Unverified};
use tfbuild::process::signals;
use url::Url;

use super::output;
use super::progress::Progress;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder of wheels; each subfolder with wheels gets an index of its own
    dir: PathBuf,
    /// Where the folder is served, for the commands on its front page; it is remembered
    #[arg(long)]
    url: Option<Url>,
    /// Also serve the wheels that are here now and were never run
    #[arg(long)]
    include_unverified: bool,
    /// Print one JSON object instead of the path of each index
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Args) -> Result<u8> {
    signals::catch()?;
    // A mistyped folder must reach `update`, which refuses it, without having been made.
    if let Some(url) = arguments.url.filter(|_| arguments.dir.is_dir()) {
        index::set_url(&arguments.dir, &url)?;
    }
    let unverified = if arguments.include_unverified { Unverified::All } else { Unverified::None };
    let summary = index::update(&arguments.dir, &[], unverified, &Progress::plain())?;
    let wheels: usize = summary.indexes.iter().map(|index| index.wheels).sum();
    output::status(&format!(
        "{wheels} wheel{} indexed, {} new or changed; the front page is {}",
        if wheels == 1 { "" } else { "s" },
        summary.read,
        summary.page.display()
    ));
    if arguments.json {
        output::json(&summary)?;
    } else {
        summary.indexes.iter().try_for_each(|index| output::data(&format!("{}\n", index.path)))?;
    }
    Ok(0)
}
