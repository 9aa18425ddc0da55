//! Finds secrets in user input and replaces them with references.

use regex::Captures;

use super::mask::{self, LONG, MASK};
use super::patterns::{bare_login, is_secret_name, login, query_token};
use super::{SECRETS, SecretKind, reference, reveal, store};
use crate::base::values::regex;

/// Stores `value`, unless it is empty, is stored already, or was masked when a bundle or a record was written.
fn seal(name: &str, kind: SecretKind, value: &str) -> String {
    if value.is_empty() || value == MASK || reveal(value).expose() != value {
        return value.to_owned();
    }
    store(name, kind, value)
}

/// `owner` is the host or the variable that the login belongs to.
fn seal_login(owner: &str, login: &str) -> String {
    seal(&format!("TFBUILD_LOGIN_{}", owner.to_uppercase()), SecretKind::Login, login)
}

/// Replaces the credentials and tokens of the URLs in `text` with references.
pub fn seal_urls(text: &str) -> String {
    if !text.contains("://") {
        return text.to_owned();
    }
    let text = login().replace_all(text, |found: &Captures| {
        if !found[2].contains(':') && !regex!("(https?|grpcs?|ftp)://$").is_match(&found[1]) {
            // A plain user name, as in `ssh://git@host`, is not a secret.
            return found[0].to_owned();
        }
        format!("{}{}@{}", &found[1], seal_login(&found[3], &found[2]), &found[3])
    });
    let text = query_token().replace_all(&text, |found: &Captures| {
        let name = format!("TFBUILD_QUERY_{}", found[2].to_uppercase());
        format!("{}{}", &found[1], seal(&name, SecretKind::Value, &found[3]))
    });
    // A private conda channel has its token in the path.
    let in_path =
        |found: &Captures| format!("/t/{}/", seal("TFBUILD_CONDA_TOKEN", SecretKind::Variable, &found[1]));
    regex!(r"/t/([A-Za-z0-9_-]{16,})/").replace_all(&text, in_path).into_owned()
}

/// Replaces the value of any secret variable that `text` repeats.
fn seal_known(text: &str) -> String {
    let secrets = SECRETS.read().expect("no panic while it is held");
    let known =
        secrets.iter().filter(|(_, (kind, secret))| *kind == SecretKind::Variable && secret.0.len() >= LONG);
    known.fold(text.to_owned(), |text, (name, (_, secret))| text.replace(&secret.0, &reference(name)))
}

/// Replaces all of `value` if the variable's name marks it as a secret, and otherwise only its secret parts.
pub fn seal_variable(name: &str, value: &str) -> String {
    if is_secret_name(name) {
        return seal(name, SecretKind::Variable, value);
    }
    if let Some(sealed) = seal_proxy(name, value) {
        return sealed;
    }
    // The value may be a list of flags, as in `CFLAGS`.
    let seal_word = |word: &Captures| seal_flags(&[word[0].to_owned()]).remove(0);
    seal_known(&regex!(r#"(?:[^\s"']|"[^"]*"|'[^']*'|["'])+"#).replace_all(value, seal_word))
}

/// Replaces the login of a proxy that is written without a scheme, and so is not a URL.
fn seal_proxy(name: &str, value: &str) -> Option<String> {
    let (login, host) = value.rsplit_once('@')?;
    let is_proxy = regex!("(?i)proxy").is_match(name) && !value.contains("://");
    is_proxy.then(|| format!("{}@{host}", seal_login(name, login)))
}

/// Replaces the logins without a scheme in a flag: that of a proxy variable, or any `USER:PASSWORD@HOST:PORT`.
fn seal_bare_logins(flag: &str) -> String {
    if !flag.contains('@') {
        return flag.to_owned();
    }
    let of_variable = regex!(r"(?i-u)(\w*proxy\w*)=").captures(flag).and_then(|found| {
        let (start, value) = flag.split_at(found.get_match().end());
        Some(format!("{start}{}", seal_proxy(&found[1], value)?))
    });
    let of_address = |found: &Captures| {
        format!("{}{}@{}{}", &found[1], seal_login(&found[3], &found[2]), &found[3], &found[4])
    };
    of_variable.unwrap_or_else(|| bare_login().replace_all(flag, of_address).into_owned())
}

/// Replaces the entire value of a secret setting with a reference.
pub fn seal_setting(name: &str, value: &str) -> String {
    seal(name, SecretKind::Value, value)
}

/// Replaces header values and secret variables in flags of the form `--flag=A=B` or `--flag A=B`.
pub fn seal_flags(flags: &[String]) -> Vec<String> {
    let seal_one = |(index, flag): (usize, &String)| {
        let follows_header = index > 0 && flags[index - 1].ends_with("_header");
        let mut names = regex!(r"(?:-D)?([\w.-]+)=").captures_iter(flag);
        let mut is_header = follows_header;
        let secret = names.find(|found| {
            let is_secret = is_header || is_secret_name(&found[1]);
            is_header = found[1].ends_with("_header");
            is_secret && !flag[..found.get_match().start()].contains("://")
        });
        let Some(found) = secret else {
            return seal_known(&seal_urls(&seal_bare_logins(flag)));
        };
        let (start, value) = flag.split_at(found.get_match().end());
        mask::add_assignment(&found[1], value);
        format!("{start}{}", seal(&found[1].trim_start_matches('-').to_uppercase(), SecretKind::Value, value))
    };
    flags.iter().enumerate().map(seal_one).collect()
}

fn environment_secrets() -> impl Iterator<Item = (String, String)> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).filter_map(|(name, value)| match is_secret_name(&name) {
        true => Some((name, value)),
        false => Some((name, login().captures(&value)?[2].split_once(':')?.1.to_owned())),
    })
}

/// Registers the environment's secrets for masking. Short values are skipped, since they would hide ordinary words.
pub fn register_environment() {
    environment_secrets()
        .filter(|(_, value)| value.len() >= LONG)
        .for_each(|(_, value)| mask::register(&value));
}

/// Registers the secrets among the variables passed to the build, however short they are.
pub fn register_passed_variables(names: &[String]) {
    environment_secrets()
        .filter(|(name, _)| names.contains(name))
        .for_each(|(_, value)| mask::register(&value));
}

/// Stores the environment's secrets that a shell has expanded into `argument`.
pub fn register_expanded(argument: &str) {
    for (name, value) in environment_secrets() {
        if value.len() >= LONG && is_secret_name(&name) && argument.contains(&value) {
            store(&name, SecretKind::Variable, &value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::secrets::{masked_input, reveal};

    #[test]
    fn a_variable_is_secret_by_its_name() {
        for name in [
            "GITHUB_TOKEN",
            "AWS_SECRET_ACCESS_KEY",
            "db_password",
            "MYSQL_PWD",
            "x-api-key",
            "GITHUB_TOKEN_RO",
            "AUTHORIZATION",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["TOKENIZERS_PARALLELISM", "GIT_AUTHOR_NAME", "PWD", "OLDPWD", "PATH", "MONKEY", "BYPASS"]
        {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_secret_inside_an_ordinary_variable_is_taken_out() {
        for (name, value, shown) in [
            ("CFLAGS", "-O2 -DB_TOKEN='q5 q6' -g", "-O2 -DB_TOKEN=*** -g"),
            ("HTTPS_PROXY", "me:q0@proxy:3128", "***@proxy:3128"),
            ("PROXY_URL", "me:q1@proxy", "***@proxy"),
            ("PIP_OPTS", "-v --proxy me:q2@host:3128", "-v --proxy ***@host:3128"),
            ("IMAGE", "debian:12@sha256:0a1b", "debian:12@sha256:0a1b"),
            ("REMOTE", "ssh://git@host/x", "ssh://git@host/x"),
        ] {
            let sealed = seal_variable(name, value);
            assert_eq!((&*masked_input(&sealed), reveal(&sealed).expose()), (shown, value));
        }
    }

    #[test]
    fn a_flag_keeps_all_but_its_secret_and_gets_that_back() {
        for (flag, shown) in [
            ("--repo_env=A_TOKEN=/q'7\"=", "--repo_env=A_TOKEN=***"),
            ("--copt=-DAPI_KEY=q8", "--copt=-DAPI_KEY=***"),
            ("--remote_header=Authorization=Bearer q9", "--remote_header=Authorization=***"),
            (
                "--remote_cache=https://me:q/'1@host/x?sig=q2&a=b",
                "--remote_cache=https://***@host/x?sig=***&a=b",
            ),
            ("--registry=https://host:8080/a@1", "--registry=https://host:8080/a@1"),
            ("--auth_token=q3", "--auth_token=***"),
            ("--action_env=CACHE=redis://:q4@host", "--action_env=CACHE=redis://***@host"),
            ("--action_env=https_proxy=me:q5@host:3128", "--action_env=https_proxy=***@host:3128"),
            ("--repo_env=HTTP_PROXY=http://me:q6@host", "--repo_env=HTTP_PROXY=http://***@host"),
            ("--repo_env=OPTS=-v --via me:q7@host:1 -x", "--repo_env=OPTS=-v --via ***@host:1 -x"),
            ("--repo_env=PROXY_PW=q0", "--repo_env=PROXY_PW=***"),
            ("--action_env=A_TOKEN", "--action_env=A_TOKEN"),
        ] {
            let sealed = seal_flags(&[flag.to_owned()]).remove(0);
            assert!(!sealed.contains('q'), "{sealed}");
            assert_eq!((&*masked_input(&sealed), reveal(&sealed).expose()), (shown, flag));
        }
    }
}
