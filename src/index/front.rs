//! Draws the front page, for people.

use std::path::Path;

use indicatif::DecimalBytes;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::address::Base;
use super::grid::Grid;
use super::newest::newest;
use super::pages;
use super::scan::{Variant, Wheel};
use crate::error::{Error, Result};
use crate::nightly::history::History;

#[derive(Serialize)]
struct Page<'a> {
    mark: &'static str,
    style: &'static str,
    placeholder: Option<&'static str>,
    grid: Option<Grid<'a>>,
    indexes: Vec<Index<'a>>,
}

#[derive(Serialize)]
struct Index<'a> {
    variant: String,
    link: String,
    projects: Vec<Project<'a>>,
}

#[derive(Serialize)]
struct Project<'a> {
    name: &'a str,
    count: usize,
    follow: String,
    /// Empty where the grid shows the wheels.
    newest: Vec<Offer<'a>>,
}

#[derive(Serialize)]
struct Offer<'a> {
    name: String,
    link: &'a str,
    size: u64,
    install: String,
}

pub fn render(root: &Path, history: &History, variants: &[&Variant], base: &Base) -> Result<String> {
    let grid = (!history.entries.is_empty()).then(|| Grid::new(root, history, variants, base));
    let indexes = variants.iter().map(|variant| Index::new(variant, base, grid.is_none())).collect();
    let style = include_str!("front.css");
    let page = Page { mark: pages::MARK, style, placeholder: base.placeholder(), grid, indexes };

    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("bytes", |size: u64| DecimalBytes(size).to_string());
    templates.add_filter("time", time);
    templates.add_filter("cut", |text: &str, length: usize| text.chars().take(length).collect::<String>());
    // The name's ending turns escaping on.
    templates
        .render_named_str("front.html", include_str!("front.html"), Serde(&page))
        .map_err(|error| Error::caused_by(&error))
}

impl<'a> Index<'a> {
    fn new(variant: &'a Variant, base: &Base, with_wheels: bool) -> Self {
        let offer = |wheel: &'a Wheel| Offer {
            name: wheel.name.to_string(),
            link: &wheel.link,
            size: wheel.stamp.size,
            install: base.install(wheel),
        };
        let projects = variant.projects.iter().map(|(name, wheels)| Project {
            name,
            count: wheels.len(),
            follow: base.follow(variant, name),
            newest: if with_wheels { newest(wheels).into_iter().map(offer).collect() } else { Vec::new() },
        });
        Self {
            variant: variant.name.to_string_lossy().into_owned(),
            link: variant.index_link(),
            projects: projects.collect(),
        }
    }
}

fn time(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1} s"),
        whole @ 10..60 => format!("{whole} s"),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}
