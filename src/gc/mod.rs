//! Shows what takes the space in the home and the work folder, and trims them beside running builds.

mod bin;
mod evidence;
mod item;
mod kind;
mod needs;
mod policy;
mod report;
mod stock;
mod sweep;

use std::time::SystemTime;

pub use kind::Kind;
pub use report::{Group, Kept, Named, Report, Trim};

use crate::error::Result;
use crate::event::Reporter;
use crate::settings::Settings;
use crate::store::presence::{self, Roll};
use crate::store::{Home, Lock};
use crate::values::Size;
use bin::Bin;
use needs::Need;
use policy::Policy;
use stock::Stock;

/// What there is. It changes nothing.
pub fn survey(settings: &Settings) -> Result<Report> {
    let home = recognized(settings)?;
    let (stock, _) = take_stock(settings)?;
    Ok(Report::new(&stock, running_since(Roll::call(&home).since, &stock), None))
}

/// What [`trim`] would do. It changes nothing.
pub fn rehearse(settings: &Settings, max: Size) -> Result<Report> {
    let home = recognized(settings)?;
    let (stock, needs) = take_stock(settings)?;
    let policy =
        Policy { now: SystemTime::now(), running_since: running_since(Roll::call(&home).since, &stock) };
    let fates = sweep::sweep(&stock, &needs, &policy, max.0, &mut |_| Ok(()));
    Ok(Report::new(
        &stock,
        policy.running_since,
        Some(Trim::new(&stock.items, &fates, max.0, true, Vec::new())),
    ))
}

/// Removes what it safely can, until at most `max` is left.
pub fn trim(settings: &Settings, max: Size, reporter: &dyn Reporter) -> Result<Report> {
    let home = recognized(settings)?;
    home.prepare()?;
    let _only_gc = Lock::acquire(&home.root().join("gc"), reporter)?;

    // Measuring is slow, so builds are kept out only afterwards, unless one has made it stale.
    let before = Roll::call(&home);
    let (mut stock, mut needs) = take_stock(settings)?;
    let (alone, roll) = (presence::keep_out(&home)?, Roll::call(&home));
    if alone.is_some() && roll != before {
        (stock, needs) = take_stock(settings)?;
    }
    let now = SystemTime::now();
    // One that has only just begun has no ticket yet.
    let since = alone.is_none().then(|| roll.since.unwrap_or(now));
    let policy = Policy { now, running_since: running_since(since, &stock) };

    let mut bin = Bin::default();
    let fates =
        sweep::sweep(&stock, &needs, &policy, max.0, &mut |item| bin.discard(item, &policy, &home, reporter));
    drop(alone);
    let trim = Trim::new(&stock.items, &fates, max.0, false, bin.empty());
    Ok(Report::new(&stock, policy.running_since, Some(trim)))
}

fn recognized(settings: &Settings) -> Result<Home> {
    let home = settings.home();
    home.check().map(|()| home)
}

fn take_stock(settings: &Settings) -> Result<(Stock, Vec<Need>)> {
    let mut stock = Stock::take(settings)?;
    let needs = needs::all(&stock);
    policy::pass_on_use(&mut stock.items, &needs);
    Ok((stock, needs))
}

/// A Bazel that runs with no tfbuild needs its tools and its cache no less.
fn running_since(tfbuilds: Option<SystemTime>, stock: &Stock) -> Option<SystemTime> {
    let work = stock.items.iter().filter(|item| item.kind == Kind::Work);
    let unattended = work.filter(|item| !Lock::is_held(&item.path) && policy::has_server(&item.path));
    unattended.map(|item| item.last_used).chain(tfbuilds).min()
}
