//! Hides credentials in whatever is printed, logged or recorded.

use serde_json::Value;

use crate::values::regex;

/// `text` without the user and password of any address, the value of any query parameter that is
/// named like a token, or the value of any header that is given to Bazel.
pub fn masked(text: &str) -> String {
    let text = regex!(r#"\b((?:https?|grpcs?|ftp)://)[^/\s"']+@"#).replace_all(text, "$1***@");
    let text = regex!(r#"(?i)([?&][\w-]*(?:token|key|sig|secret|password)[\w-]*=)[^&\s"']+"#)
        .replace_all(&text, "$1***");
    regex!(r#"(--\w+_header=[\w-]+=)(?:(?:Bearer|Basic) )?[^\s"']+"#).replace_all(&text, "$1***").into_owned()
}

/// Masks every string in `value`.
pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => *text = masked(text),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => fields.values_mut().for_each(mask_json),
        _ => {}
    }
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
}
