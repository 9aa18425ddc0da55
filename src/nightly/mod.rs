//! Unattended builds into a folder that pip installs from.

pub mod history;
