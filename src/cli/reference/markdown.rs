//! Generates `docs/reference.md`.

use tfbuild::knowledge::explain;
use tfbuild::recipe::{KEYS, RecipeKey};

use super::outline::{self, OptionOutline};

const HEAD: &str = "# Reference

Every [command](#commands), [machine setting](#machine-settings) and [recipe key](#recipe-keys).
[Commands](commands.md) has the exit statuses and the JSON, and [Recipes](recipes.md) has spellings and layers.

This page and `recipe.schema.json` are generated from `src/cli`, `src/host/settings`, `src/recipe/keys.toml` and the
knowledge tables, and a test fails when either is stale. To refresh them:

```sh
cargo run -- reference > docs/reference.md
cargo run -- schema > recipe.schema.json
```";

pub fn page(cli: &clap::Command) -> String {
    let mut blocks = vec![HEAD.to_owned(), "## Commands".to_owned()];
    blocks.push(
        "`tfbuild RECIPE` is short for `tfbuild build RECIPE`. Every command accepts these options:"
            .to_owned(),
    );
    blocks.push(options(outline::common_options(cli)));
    for command in outline::commands(cli) {
        blocks.push(format!("### {}", command.name));
        blocks.push(format!("```\n{}\n```", command.usage));
        blocks.push(command.paragraphs.join(" "));
        blocks.extend((!command.options.is_empty()).then(|| options(command.options)));
    }
    blocks.extend([
        "## Machine settings".to_owned(),
        outline::SETTINGS.to_owned(),
        options(outline::settings()),
        "## Recipe keys".to_owned(),
        outline::KEYS.to_owned(),
        keys(&KEYS),
        "### Keys of a source".to_owned(),
        "A [source](recipes.md#sources) is the path of a folder, or a table of these.".to_owned(),
        keys(RecipeKey::source_keys()),
        "## Codes of explain".to_owned(),
        "[The tables](../src/knowledge/explain/kinds) give the cause, the remedy and a public report for each."
            .to_owned(),
        explain::codes().map(|code| format!("`{code}`")).collect::<Vec<_>>().join(",\n"),
    ]);
    blocks.join("\n\n") + "\n"
}

fn options(entries: Vec<OptionOutline>) -> String {
    table(
        ["Option", "Meaning"],
        entries.into_iter().map(|entry| [format!("`{}`", entry.term), entry.meaning]),
    )
}

fn keys(keys: &[RecipeKey]) -> String {
    let row = |key: &RecipeKey| {
        let name = format!("`{}`", outline::key_name(key));
        [name, key.kind().to_owned(), key.meaning.clone(), key.default.clone().unwrap_or_default()]
    };
    table(["Key", "Type", "Meaning", "Default"], keys.iter().map(row))
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let top = format!("| {} |\n{}|", head.join(" | "), "|---".repeat(N));
    rows.fold(top, |text, row| {
        format!("{text}\n| {} |", row.map(|cell| cell.replace('|', "\\|")).join(" | "))
    })
}
