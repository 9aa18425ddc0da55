//! Data goes to stdout; messages go to stderr.

use std::io::{ErrorKind, Write};

use console::{StyledObject, style};
use miette::{LabeledSpan, MietteDiagnostic, NamedSource, Report};
use serde::Serialize;
use tfbuild::error::{Error, Result};
use tfbuild::finding::{Finding, Level};
use tfbuild::recipe::RecipeError;
use tfbuild::secrets::masked;

/// The exit status after a finding of level `error`.
pub const REFUSED: u8 = 3;

/// A reader that has seen enough, such as `head`, is no failure.
pub fn data(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    data(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// A build must outlive its terminal, so a failure to print is ignored.
pub fn status(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", masked(line));
}

pub fn finding(finding: &Finding) -> String {
    let label = colored(finding.level, format!("{}[{}]", finding.level, finding.code));
    format!("{label}: {}{}", finding.message, help_line(&finding.help))
}

pub fn error(error: &Error) {
    match error {
        Error::Recipe(mistake) => return status(&with_source(mistake)),
        Error::Refused(findings) => findings.iter().for_each(|each| status(&finding(each))),
        _ => {}
    }
    failure(&error.to_string(), error.help());
}

pub fn failure(message: &str, help: Option<&str>) {
    let label = colored(Level::Error, "error".to_owned());
    status(&format!("{label}: {message}{}", help_line(help.unwrap_or_default())));
}

fn help_line(help: &str) -> String {
    if help.is_empty() { String::new() } else { format!("\n  help: {help}") }
}

fn colored(level: Level, text: String) -> StyledObject<String> {
    let text = style(text).for_stderr().bold();
    match level {
        Level::Error => text.red(),
        Level::Warning => text.yellow(),
        Level::Fixed => text.green(),
        Level::Note => text.cyan(),
    }
}

fn with_source(mistake: &RecipeError) -> String {
    let _ =
        miette::set_hook(Box::new(|_| Box::new(miette::MietteHandlerOpts::new().wrap_lines(false).build())));
    let (text, span) = (&mistake.origin.text, mistake.origin.span.clone());
    let diagnostic = MietteDiagnostic::new(&mistake.message)
        .with_help(&mistake.help)
        .with_label(LabeledSpan::underline(span));
    format!(
        "{:?}",
        Report::new(diagnostic).with_source_code(NamedSource::new(&text.name, text.content.clone()))
    )
    .trim_end()
    .to_owned()
}
