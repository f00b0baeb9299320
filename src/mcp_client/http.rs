//! The streamable HTTP transport, and where a token may go.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, StatusCode, Url};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::failure::{Failure, Remedy, root_cause};
use crate::config::Env;

/// Shorter than the probe, so that an unreachable host is not taken for an older server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(9);
const MAX_REDIRECTS: usize = 5;

pub fn connect(
    url: &str,
    token_env: Option<&str>,
    env: &Env,
) -> Result<StreamableHttpClientTransport<Client>, Failure> {
    let blame = |key, cause| Failure::new(cause, Remedy::Setting(key));
    let url = Url::parse(url).map_err(|error| blame("url", format!("Bad URL: {error}")))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    if let Some(name) = token_env {
        if url.scheme() != "https" && !is_loopback(&url) {
            let cause = "A token is not sent in clear to another host. Use https, or a tunnel.";
            return Err(blame("url", cause.into()));
        }
        let missing = || blame("token_env", format!("The variable {name} holds no token."));
        config = config.auth_header(token(name, env).ok_or_else(missing)?);
    }
    let client = client(&url)
        .map_err(|error| blame("url", format!("Cannot set up TLS: {}", root_cause(&error))))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

pub fn token(name: &str, env: &Env) -> Option<String> {
    let (_, value) = env.iter().rfind(|(variable, _)| variable == name)?;
    Some(value.to_str()?.trim().to_owned()).filter(|token| !token.is_empty())
}

/// The URL without its user, password and query.
pub fn public_part(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => "a bad URL".into(),
    }
}

fn client(url: &Url) -> reqwest::Result<Client> {
    // This fails only if it has been done already.
    #[expect(deprecated, reason = "the provider that rustls prefers needs CMake to build")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let mut builder =
        Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(Policy::custom(redirect));
    if url.scheme() != "https" {
        // Plain HTTP must work on a system that has no root certificates.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) { builder.no_proxy() } else { builder }.build()
}

/// Other redirects would lose the message, or take it to another host.
fn redirect(attempt: Attempt) -> reqwest::redirect::Action {
    let keeps_body = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_body.contains(&attempt.status()) && stays && attempt.previous().len() <= MAX_REDIRECTS
    {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
