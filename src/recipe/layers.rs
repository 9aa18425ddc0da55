//! Stacks a recipe on what it `extends`, and `--set` on top of both.

use std::path::Path;
use std::sync::Arc;

use super::document::{Entry, Node, Table, Value};
use super::error::{Origin, Parsed, Text};
use super::{keys, matrix};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::secrets;
use crate::values::{Invalid, closest};

const MAX_BYTES: u64 = 1 << 20;

/// Setting the first of these in a later layer discards the others from the earlier ones.
const DISPLACES: [(&str, &[&str]); 6] = [
    ("source", &["source", "git", "ref", "commit"]),
    ("git", &["source"]),
    ("ref", &["source", "commit", "version"]),
    ("version", &["ref", "commit"]),
    ("gpus", &["capabilities"]),
    ("capabilities", &["gpus"]),
];

/// The recipe that `name` means inside `base`: a file, or else a shipped recipe.
pub fn find(name: &str, base: &Location) -> Result<Location, Invalid> {
    let shipped = Location::shipped_files("recipes");
    let bare = name.strip_prefix("recipes/").unwrap_or(name);
    let bare = bare.strip_suffix(".toml").unwrap_or(bare);
    let candidates = [base.sibling(name), base.sibling(&format!("{name}.toml"))];
    // A recipe may extend the shipped one of its own name.
    let file =
        candidates.into_iter().find(|file| file.is_file() && (file != base || !shipped.contains_key(bare)));
    file.or_else(|| shipped.get(bare).cloned()).ok_or_else(|| {
        let help = match closest(bare, shipped.keys().copied()) {
            Some(near) => format!("did you mean `{near}`? `tfbuild recipes` lists the shipped ones"),
            None => "give the path of a TOML file, or a name that `tfbuild recipes` lists".to_owned(),
        };
        Invalid::new(format!("there is no recipe `{name}`"), help)
    })
}

/// The layers of the file at `location`, lowest first. It and everything that it extends are added to `chain`.
pub fn load(location: &Location, chain: &mut Vec<Location>) -> Result<Vec<Node>> {
    let mut own = read(location)?;
    keys::check(&own)?;
    matrix::flatten(&mut own);
    chain.push(location.clone());
    let Some(parent) = own.get("extends").cloned() else { return Ok(vec![own]) };
    let found = find(parent.word()?, location).map_err(|invalid| parent.origin.invalid(invalid))?;
    if chain.iter().any(|file| identity(file) == identity(&found)) {
        let circle: Vec<_> = chain.iter().chain([&found]).map(Location::stem).collect();
        return Err(parent
            .origin
            .error(format!("recipes extend each other: {}", circle.join(" -> ")), "remove one `extends`")
            .into());
    }
    Ok(load(&found, chain)?.into_iter().chain([own]).collect())
}

/// Reads a file that a person wrote: a recipe or a patch.
pub fn read_text(location: &Location) -> Result<Text, Invalid> {
    let bytes = location
        .read()
        .map_err(|error| Invalid::new(error.to_string(), "check the path and its permissions"))?;
    let content = String::from_utf8(bytes).map_err(|_| {
        Invalid::new(format!("{location} is not UTF-8 text"), "save it with the UTF-8 encoding")
    })?;
    let content = content.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(Text { name: location.to_string(), content, location: location.clone() })
}

fn read(location: &Location) -> Result<Node> {
    if matches!(location, Location::Disk(path) if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES)) {
        return Err(Error::usage(
            format!("{location} is over 1 MB, too large for a recipe"),
            "check that it is the file you meant",
        ));
    }
    Ok(Node::parse(read_text(location)?)?)
}

fn identity(location: &Location) -> Location {
    match location {
        Location::Disk(path) => Location::Disk(path.canonicalize().unwrap_or_else(|_| path.clone())),
        shipped => shipped.clone(),
    }
}

/// The layer that all the `--set KEY=VALUE` make together. Its paths are relative to `folder`.
pub fn from_assignments(assignments: &[String], folder: &Path) -> Result<Option<Node>> {
    let mut nodes =
        assignments.iter().map(|each| from_assignment(each, folder)).collect::<Parsed<Vec<_>>>()?;
    nodes.iter_mut().for_each(matrix::flatten);
    let layer = side_by_side(nodes);
    layer.iter().try_for_each(keys::check)?;
    Ok(layer)
}

/// One layer out of several, none of which displaces another.
pub fn side_by_side(layers: impl IntoIterator<Item = Node>) -> Option<Node> {
    layers.into_iter().reduce(|mut all, next| {
        merge_tables(&mut all, next, false);
        all
    })
}

/// The layer that has only `value`, at the dotted `key`.
pub fn nested(key: &str, written: &Origin, value: &Node) -> Node {
    key.trim().rsplit('.').fold(value.clone(), |node, name| {
        let entry = Entry { key: written.clone(), node };
        Node { value: Value::Table(Table::from([(name.to_owned(), entry)])), origin: written.clone() }
    })
}

fn from_assignment(assignment: &str, folder: &Path) -> Parsed<Node> {
    let text = || Text {
        name: "--set".to_owned(),
        content: assignment.to_owned(),
        location: Location::Disk(folder.join("--set")),
    };
    let shared = Arc::new(text());
    let at = |span| Origin { text: Arc::clone(&shared), span };
    let Some((key, value)) = assignment.split_once('=') else {
        return Err(
            at(0..assignment.len()).error("--set needs KEY=VALUE", "for example, --set target.python=3.11")
        );
    };
    secrets::notice_within(value);
    if key.trim() == "extends" {
        return Err(at(0..key.len())
            .error("--set cannot change `extends`", "name that recipe on the command line instead"));
    }
    if value.trim_start().starts_with(['[', '{', '"', '\'']) {
        return Node::parse(text());
    }
    let flag = value.trim().parse().ok().filter(|_| !key.trim().starts_with("env."));
    let leaf = flag.map_or_else(|| Value::Text(value.to_owned()), Value::Bool);
    let leaf = Node { value: leaf, origin: at(key.len() + 1..assignment.len()) };
    Ok(nested(key, &at(0..key.len()), &leaf))
}

/// What these layers, lowest first, say together.
pub fn stacked<'a>(layers: impl IntoIterator<Item = &'a Node>) -> Option<Node> {
    layers.into_iter().cloned().reduce(|mut all, top| {
        merge(&mut all, top);
        all
    })
}

/// Tables merge key by key; any other value replaces the one below it.
fn merge(base: &mut Node, top: Node) {
    merge_tables(base, top, true);
}

fn merge_tables(base: &mut Node, top: Node, displace: bool) {
    let (Value::Table(below), Value::Table(above)) = (&mut base.value, &top.value) else {
        *base = top;
        return;
    };
    for (_, displaced) in DISPLACES.iter().filter(|(key, _)| displace && above.contains_key(*key)) {
        below.retain(|key, _| !displaced.contains(&key.as_str()));
    }
    for (key, entry) in above.clone() {
        match below.get_mut(&key) {
            Some(old) => merge_tables(&mut old.node, entry.node, displace),
            None => drop(below.insert(key, entry)),
        }
    }
}
