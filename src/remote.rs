//! A cache or an executor that speaks Bazel's own protocols, and the credentials for it.

use std::net::TcpStream;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::finding::Finding;
use crate::knowledge::bazel::Feature;
use crate::process::signals;
use crate::secrets::{self, Secret, masked, reveal};
use crate::settings::Settings;
use crate::values::{Version, regex};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default)]
pub struct Remote {
    cache: Option<Endpoint>,
    executor: Option<Endpoint>,
    /// As `NAME=VALUE`.
    headers: Vec<Secret>,
}

#[derive(Debug, Clone)]
struct Endpoint {
    /// Without user and password.
    url: Url,
    authorization: Option<Secret>,
}

impl Remote {
    pub fn of(settings: &Settings) -> Result<Self> {
        let endpoint = |flag, text: &Option<String>, schemes| {
            text.as_deref()
                .filter(|text| !text.is_empty())
                .map(|text| Endpoint::parse(flag, reveal(text).expose(), schemes))
                .transpose()
        };
        let executor = endpoint("--remote-executor", &settings.remote_executor, &["grpc", "grpcs"][..])?;
        // Bazel takes an HTTP cache only without an executor.
        let schemes = &["grpc", "grpcs", "http", "https"][..if executor.is_some() { 2 } else { 4 }];
        Ok(Self {
            cache: endpoint("--remote-cache", &settings.remote_cache, schemes)?,
            executor,
            headers: settings
                .remote_header
                .iter()
                .map(|text| header(reveal(text).expose()))
                .collect::<Result<_>>()?,
        })
    }

    pub fn executes(&self) -> bool {
        self.executor.is_some()
    }

    /// What can be used now by that Bazel. A build goes on without its cache, but not without its executor.
    pub fn checked(mut self, bazel: &Version, reporter: &dyn Reporter) -> Result<Self> {
        if !Feature::RemoteCache.exists_in(bazel) && self.endpoints().next().is_some() {
            let message =
                format!("Bazel {bazel} is too old for a remote cache or executor, so it builds here");
            reporter.report(Event::Finding(Finding::warning("remote-unsupported", message)));
            return Ok(Self::default());
        }
        if let Some(fault) = self.executor.as_ref().and_then(Endpoint::fault) {
            return Err(Error::failed(
                format!("the remote executor {fault}"),
                "start it, correct --remote-executor, or leave that out to compile on this machine",
            ));
        }
        if let Some(fault) = self.cache.as_ref().and_then(Endpoint::fault) {
            let finding = Finding::warning(
                "remote-cache-down",
                format!("the remote cache {fault}; building without it"),
            );
            reporter.report(Event::Finding(finding.help("start it, or correct --remote-cache")));
            self.cache = None;
        }
        Ok(self)
    }

    /// Without the cache, if an rc file of these lines leaves it out: its login would go to the executor.
    #[must_use]
    pub fn as_used_by(mut self, lines: &[String]) -> Self {
        self.cache.take_if(|_| !lines.iter().any(|line| line.contains("--remote_cache=")));
        self
    }

    fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.cache.iter().chain(&self.executor)
    }

    /// What that Bazel needs in order to keep a disk cache beside these.
    pub fn disk_cache(&self, bazel: &Version) -> Feature {
        if self.flags(bazel).is_empty() { Feature::DiskCache } else { Feature::DiskCacheBesideRemote }
    }

    /// The flags that may be shown.
    pub fn flags(&self, bazel: &Version) -> Vec<String> {
        if !Feature::RemoteCache.exists_in(bazel) || self.endpoints().next().is_none() {
            return Vec::new();
        }
        let cache = self.cache.iter().filter_map(|cache| Feature::RemoteCache.flag(bazel, cache.address()));
        // TensorFlow's rc file keeps every action on this machine.
        let executor = self.executor.iter().flat_map(|executor| {
            [format!("--remote_executor={}", executor.address()), "--spawn_strategy=remote,local".to_owned()]
        });
        // Packaging scripts read outputs that Bazel would otherwise leave on the server.
        cache.chain(executor).chain(Feature::DownloadAllOutputs.flag(bazel, "")).collect()
    }

    /// The flags that must never be.
    pub fn secret_flags(&self, bazel: &Version) -> Vec<Secret> {
        if self.flags(bazel).is_empty() {
            return Vec::new();
        }
        // Each server gets only its own password.
        let names = match self.endpoints().count() {
            1 => ["remote_header"; 2],
            _ => ["remote_cache_header", "remote_exec_header"],
        };
        let own = self.endpoints().zip(names).filter_map(|(endpoint, flag)| {
            Some(format!("--{flag}=Authorization={}", endpoint.authorization.as_ref()?.expose()))
        });
        let headers = self.headers.iter().map(|header| format!("--remote_header={}", header.expose()));
        own.chain(headers).map(Secret::new).collect()
    }
}

impl Endpoint {
    fn parse(flag: &str, text: &str, schemes: &[&str]) -> Result<Self> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| schemes.contains(&url.scheme()) && url.has_host());
        let mut url = url.ok_or_else(|| {
            let forms: Vec<_> = schemes.iter().map(|scheme| format!("{scheme}://HOST:PORT")).collect();
            // What is no address cannot be masked as one.
            let shown = masked(text.rsplit('@').next().unwrap_or_default());
            Error::usage(
                format!("{flag}: Bazel cannot use `{shown}` here"),
                format!("write {}", forms.join(" or ")),
            )
        })?;
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let token = (login != ":").then(|| STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>()));
        token.iter().for_each(|token| secrets::notice(token));
        url.set_username("").and(url.set_password(None)).expect("it has a host");
        Ok(Self { url, authorization: token.map(|token| Secret::new(format!("Basic {token}"))) })
    }

    fn address(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Bazel connects directly too, whatever proxy is set.
    fn fault(&self) -> Option<String> {
        let url = self.url.clone();
        let connected = signals::interruptible(move || {
            let addresses = url.socket_addrs(|| Some(if url.scheme() == "grpcs" { 443 } else { 80 }))?;
            let unknown = Err(std::io::ErrorKind::NotFound.into());
            let connect = |next| TcpStream::connect_timeout(next, PATIENCE);
            Ok(addresses.iter().fold(unknown, |last, next| last.or_else(|_| connect(next)))?)
        });
        connected.err().map(|error| format!("{} does not answer: {error}", self.address()))
    }
}

/// Takes HTTP's `NAME: VALUE` as well as Bazel's `NAME=VALUE`.
fn header(text: &str) -> Result<Secret> {
    let found =
        regex!(r"^\s*([A-Za-z0-9_-]+)[:=] *([ -~]*?([!-~]+))\s*$").captures(text).ok_or_else(|| {
            Error::usage("--remote-header: this is not a header", "write NAME=VALUE, on one line")
        })?;
    secrets::notice(&found[3]);
    Ok(Secret::new(format!("{}={}", &found[1], &found[2])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_gets_only_its_own_login() {
        let [remote_cache, remote_executor] =
            ["grpc://c:1@cache", "grpc://e:2@executor"].map(|url| Some(url.to_owned()));
        let remote = Remote::of(&Settings { remote_cache, remote_executor, ..Settings::default() }).unwrap();
        let bazel = Version::new(&[6]);
        assert_eq!(
            remote.clone().as_used_by(&remote.flags(&bazel)).secret_flags(&bazel),
            [
                "--remote_cache_header=Authorization=Basic Yzox",
                "--remote_exec_header=Authorization=Basic ZToy"
            ]
            .map(Secret::new)
        );
        assert_eq!(
            remote.as_used_by(&[]).secret_flags(&bazel),
            [Secret::new("--remote_header=Authorization=Basic ZToy")]
        );
    }
}
