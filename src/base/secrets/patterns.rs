//! How secrets are recognised in names and URLs.

use regex::Regex;

use crate::base::values::regex;

pub fn is_secret_name(name: &str) -> bool {
    const WORDS: &str = concat!(
        r"(?i)(TOKEN|PASSWORD|PASSWD|PASSPHRASE)([_-][a-z0-9_]{1,4})?$|SECRET|[_-]PWD?$",
        r"|(^|[_.-])(CREDENTIALS?|(API|ACCESS)?KEY|AUTH(ORIZATION)?|PAT|PASS)(_[0-9]+)?$"
    );
    regex!(WORDS).is_match(name)
}

/// Captures a URL's scheme, credentials and host. Passwords may contain unescaped slashes.
pub fn login() -> &'static Regex {
    regex!(concat!(
        r"([a-z][a-z0-9+]*://)",
        r"([^/\s]+|[^/\s:@]*:(?:[^0-9\s]|[0-9]+[^0-9/\s])\S*)",
        r"@([\w.-]*)"
    ))
}

/// Captures the character before `USER:PASSWORD@HOST:PORT`, its credentials, its host and the rest.
pub fn bare_login() -> &'static Regex {
    regex!(r#"(^|[=\s"'])([^\s:=/"']+:[^\s/]+)@([A-Za-z0-9.-]+)(:[0-9]+(?:$|[\s/"']))"#)
}

/// Captures a secret query parameter's prefix (such as `?token=`), name and value.
pub fn query_token() -> &'static Regex {
    regex!(r"(?i)([?&]([a-z0-9_-]*(?:token|key|sig|secret|password)[a-z0-9_-]*)=)([^&\s]+)")
}
