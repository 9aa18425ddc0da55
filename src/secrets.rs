//! Hides credentials in whatever is printed, logged or recorded.

use std::sync::RwLock;

use serde_json::Value;

use crate::values::regex;

pub const MASK: &str = "***";
/// Hiding anything shorter would also hide ordinary words and numbers.
const SHORTEST: usize = 8;

/// Values that are secret wherever they appear, longest first.
static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

#[derive(PartialEq)]
struct Secret {
    /// What must stand before it, and is not hidden.
    prefix: String,
    text: String,
    /// It is hidden only in what is shown, since it may be no secret at all, as in `CACHE_KEY=tensorflow`.
    is_doubtful: bool,
}

/// From now on, [`masked`] and [`masked_input`] hide `secret`.
pub fn notice(secret: &str) {
    add("", secret, false);
}

fn add(prefix: &str, text: &str, is_doubtful: bool) {
    let secret = Secret { prefix: prefix.to_owned(), text: text.to_owned(), is_doubtful };
    let mut known = KNOWN.write().expect("no panic while it is held");
    if secret.text.len() >= SHORTEST && !known.contains(&secret) {
        known.push(secret);
        known.sort_by_key(|secret| std::cmp::Reverse(secret.text.len()));
    }
}

/// Notices the secrets of the caller's environment, for messages and logs.
pub fn notice_environment() {
    for (name, value) in std::env::vars_os() {
        for text in of_variable(&name.to_string_lossy(), &value.to_string_lossy()) {
            add("", text, true);
        }
    }
}

/// Notices those of the environment's secrets that a shell has put into `argument`.
pub fn notice_within(argument: &str) {
    let mut known = KNOWN.write().expect("no panic while it is held");
    known.iter_mut().for_each(|secret| secret.is_doubtful &= !argument.contains(&secret.text));
}

/// Notices the headers and the secret variables among Bazel's flags.
pub fn notice_flags(flags: &[String]) {
    let joined = flags.windows(2).map(|pair| pair.join("="));
    let has_value = |flag: &&String| flag.contains('=');
    let apart = joined.zip(flags).filter(|(_, first)| !has_value(first)).map(|(flag, _)| flag);
    for flag in flags.iter().filter(has_value).cloned().chain(apart) {
        let [option, name, value] = flag.splitn(3, '=').collect::<Vec<_>>()[..] else { continue };
        if option.ends_with("_header") || (is_secret_name(name) && !value.starts_with('/')) {
            add(&format!("{name}="), value, false);
            value.split(' ').for_each(|word| add("", word, true));
        }
    }
}

/// Notices the password of an address, which a server or a tool may repeat on its own.
pub fn notice_address(text: &str) {
    password_in(text).into_iter().for_each(notice);
}

/// Notices the value of a variable whose name says that it is a secret.
pub fn notice_variable(name: &str, value: &str) {
    of_variable(name, value).for_each(notice);
}

fn password_in(text: &str) -> Option<&str> {
    Some(regex!(r"://[^/\s:@]*:([^/\s]+)@").captures(text)?.get(1)?.as_str())
}

fn of_variable<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    (is_secret_name(name) && !value.starts_with('/')).then_some(value).into_iter().chain(password_in(value))
}

fn is_secret_name(name: &str) -> bool {
    regex!(r"(?i)(^|_)(\w*(TOKEN|SECRET|PASSWORD|PASSWD)|CREDENTIALS?|API_?KEY|KEY|AUTH|PAT|PASS)$|SECRET")
        .is_match(name)
}

/// `text` without any secret that was noticed, the user and password of any address, the value of any
/// query parameter that is named like a token, or the value of any header that is given to Bazel.
pub fn masked(text: &str) -> String {
    without(text, |_| true)
}

/// The same for what a build is made from, which must not depend on whose environment it is read in.
pub fn masked_input(text: &str) -> String {
    without(text, |secret| !secret.is_doubtful)
}

fn without(text: &str, counts: fn(&Secret) -> bool) -> String {
    let mut text = text.to_owned();
    for secret in KNOWN.read().expect("no panic while it is held").iter() {
        if counts(secret) && text.contains(&secret.text) {
            let prefix = &secret.prefix;
            text = text.replace(&format!("{prefix}{}", secret.text), &format!("{prefix}{MASK}"));
        }
    }
    // Most text has neither, and logs are long.
    if text.contains("://") {
        let bare = regex!(r#"(?-u:\b)((?:https?|grpcs?|ftp)://)[^/\s"']+@"#).replace_all(&text, "$1***@");
        let query = regex!(r#"(?i)([?&][a-z0-9_-]*(?:token|key|sig|secret|password)[a-z0-9_-]*=)[^&\s"']+"#);
        text = query.replace_all(&bare, "$1***").into_owned();
    }
    if text.contains("_header=") {
        let header = regex!(r#"(--\w+_header=[\w-]+=)(?:(?:Bearer|Basic) )?[^\s"']+"#);
        text = header.replace_all(&text, "$1***").into_owned();
    }
    text
}

/// Masks every string in `value`, which is part of what a build is made from.
pub fn mask_json(value: &mut Value) {
    edit_strings(value, &|name, text| {
        if is_secret_variable(name, text) { MASK.to_owned() } else { masked_input(text) }
    });
}

/// Even a short value is secret under such a name.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    !name.contains(char::is_lowercase) && is_secret_name(name) && !value.is_empty() && !value.starts_with('/')
}

/// Replaces every string in `value`. `edit` also gets the name of the field that holds it, if any.
pub fn edit_strings(value: &mut Value, edit: &dyn Fn(&str, &str) -> String) {
    fn visit(name: &str, value: &mut Value, edit: &dyn Fn(&str, &str) -> String) {
        match value {
            Value::String(text) => *text = edit(name, text),
            Value::Array(items) => items.iter_mut().for_each(|item| visit("", item, edit)),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| visit(name, field, edit)),
            _ => {}
        }
    }
    visit("", value, edit);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_their_neighbours_are_not() {
        for (text, expected) in [
            ("https://me:p@ss@host/x", "https://***@host/x"),
            ("--remote_cache=grpcs://u:secret@host", "--remote_cache=grpcs://***@host"),
            ("https://host/a.tgz?ref=v1&private_token=secret", "https://host/a.tgz?ref=v1&private_token=***"),
            (
                "--remote_header=Authorization=Bearer secret --jobs=2",
                "--remote_header=Authorization=*** --jobs=2",
            ),
            (r#"["http://proxy:3128","me@example.com"]"#, r#"["http://proxy:3128","me@example.com"]"#),
            ("ssh://git@host/x", "ssh://git@host/x"),
        ] {
            assert_eq!(masked(text), expected);
        }
    }

    #[test]
    fn a_variable_is_secret_by_its_name() {
        for (name, value, is_secret) in [
            ("GITHUB_TOKEN", "ghp_0123456789", true),
            ("AWS_SECRET_ACCESS_KEY", "wJalrXUtnFEMI", true),
            ("db_password", "correct-horse", true),
            ("TOKENIZERS_PARALLELISM", "certainly", false),
            ("GIT_AUTHOR_NAME", "somebody-else", false),
            ("SSH_KEY", "/etc/ssh/some_key", false),
        ] {
            notice_variable(name, value);
            assert_eq!(masked(&format!("it is {value}.")) == "it is ***.", is_secret, "{name}");
        }
    }
}
