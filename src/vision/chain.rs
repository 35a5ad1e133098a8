//! The configured models, resolved for one caller: endpoints checked, and Pi's logins fetched afresh.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::Deserialize;

use super::{
    Engine,
    endpoint::Endpoint,
    http::{Clients, Network},
};
use crate::{
    config::{Access, Caller, Config, ModelChoice, OcrSettings, Protocol},
    error::{Code, Result},
    host::{Ask, Host},
    secret::{Secret, sha256_hex},
    text::one_line,
};

#[derive(Clone)]
pub struct Chain {
    pub(super) targets: Vec<Target>,
    /// A digest of all that shapes an answer, credentials included.
    pub(super) identity: String,
    pub(super) timeout: Duration,
    pub(super) max_retries: u32,
    pub(super) max_concurrent: Option<usize>,
    pub(super) ocr: OcrSettings,
    pub(super) ocr_as_last_resort: bool,
    pub(super) network: Network,
    pub(super) host: Host,
}

#[derive(Clone)]
pub(super) struct Target {
    pub label: String,
    pub identity: String,
    pub choice: ModelChoice,
    pub route: Result<Route>,
    pub price: Price,
}

#[derive(Clone)]
pub(super) enum Route {
    LocalOcr,
    Remote(Remote),
}

#[derive(Clone)]
pub(super) enum Remote {
    Http(Arc<Endpoint>),
    /// Pi makes the call, for protocols and logins that we do not speak.
    ThroughPi {
        provider: String,
        secrets: Vec<Secret>,
    },
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct Price {
    pub input: f64,
    pub output: f64,
}

/// What Pi knows of one of its models.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Login {
    error: Option<String>,
    api: String,
    base_url: String,
    api_key: Option<Secret>,
    headers: BTreeMap<String, Option<Secret>>,
    oauth: bool,
    input: Vec<String>,
    cost: Price,
}

impl Chain {
    pub async fn resolve(config: &Config, caller: &Caller, host: &Host) -> Arc<Self> {
        let network = Network::of(caller);
        let resolving = config
            .models
            .iter()
            .map(|choice| Target::resolve(choice, config, &network, host));
        let targets = futures_util::future::join_all(resolving).await;
        let identities: Vec<_> = targets.iter().map(|target| &target.identity).collect();
        Arc::new(Self {
            identity: sha256_hex(format!("{:?}", (identities, &config.cache.namespace))),
            ocr_as_last_resort: config.broken.is_none()
                && !targets
                    .iter()
                    .any(|target| matches!(target.route, Ok(Route::LocalOcr))),
            targets,
            timeout: config.timeout,
            max_retries: config.max_retries,
            max_concurrent: config.max_concurrent_requests,
            ocr: config.ocr.clone(),
            network,
            host: host.clone(),
        })
    }

    pub fn without_last_resort(&self) -> Arc<Self> {
        Arc::new(Self {
            ocr_as_last_resort: false,
            ..self.clone()
        })
    }

    /// Each model as a chain of its own, so that no other can hide its failure.
    pub fn each_alone(&self) -> impl Iterator<Item = Arc<Self>> {
        self.targets.iter().map(|target| {
            let (identity, targets) = (target.identity.clone(), vec![target.clone()]);
            Arc::new(Self {
                identity,
                targets,
                ocr_as_last_resort: false,
                ..self.clone()
            })
        })
    }

    pub fn main_model(&self) -> &str {
        &self.targets[0].label
    }

    pub fn is_local(&self) -> bool {
        self.targets
            .iter()
            .all(|target| matches!(target.route, Ok(Route::LocalOcr)))
    }

    pub fn needs_pi(&self) -> bool {
        self.targets
            .iter()
            .any(|target| matches!(target.route, Ok(Route::Remote(Remote::ThroughPi { .. }))))
    }

    /// Who answers, without credentials or token limits: a new key must not make a library pay twice.
    pub fn main_profile(&self) -> String {
        let Target {
            label,
            choice,
            route,
            ..
        } = &self.targets[0];
        // Pi's models are known by name: how they are reached changes with the login.
        let address = match (route, &choice.access) {
            (Ok(Route::Remote(remote)), Ok(Access::Direct { .. })) => remote.address(),
            _ => "",
        };
        serde_json::json!([label, address, choice.image_detail, choice.extra_body]).to_string()
    }

    /// Starts connecting to the main model, for a caller that has pixel work to do first.
    pub async fn preconnect(&self, engine: &Engine) {
        if let Ok(Route::Remote(remote)) = &self.targets[0].route {
            remote.preconnect(&engine.clients).await;
        }
    }

    /// How many calls the main model takes at once.
    pub fn width(&self) -> usize {
        match &self.targets[0].route {
            Ok(Route::Remote(remote)) => self.limit_for(remote),
            _ => 2,
        }
    }

    /// One line a model: where it is and how we log in. Holds no secret.
    pub fn describe(&self) -> Vec<String> {
        let describe = |target: &Target| match &target.route {
            Ok(Route::LocalOcr) => "on this machine, text only".to_owned(),
            Ok(Route::Remote(Remote::ThroughPi { .. })) => "called through Pi".to_owned(),
            Ok(Route::Remote(Remote::Http(endpoint))) => {
                format!(
                    "{}, {}",
                    endpoint.address,
                    if endpoint.has_credentials() {
                        "key set"
                    } else {
                        "no key"
                    }
                )
            }
            Err(failure) => failure.to_string(),
        };
        self.targets
            .iter()
            .map(|target| format!("{} ({})", target.label, describe(target)))
            .collect()
    }

    /// A local server usually has one GPU; a provider has many.
    pub(super) fn limit_for(&self, remote: &Remote) -> usize {
        let is_loopback = matches!(remote, Remote::Http(endpoint) if endpoint.is_loopback);
        self.max_concurrent
            .unwrap_or(if is_loopback { 2 } else { 8 })
    }

    /// What else two callers must agree on to share a call. One that goes through Pi ends with that Pi.
    pub(super) fn flight_scope(&self) -> String {
        let session = self.host.pi_session().filter(|_| self.needs_pi());
        format!(
            "{:?}",
            (
                session,
                self.timeout,
                self.max_retries,
                self.ocr_as_last_resort,
                &self.ocr
            )
        )
    }
}

impl Target {
    async fn resolve(
        choice: &ModelChoice,
        config: &Config,
        network: &Network,
        host: &Host,
    ) -> Self {
        let direct =
            |protocol, url: &Secret, key: Option<&Secret>, headers: &[(String, Secret)]| {
                let endpoint =
                    Endpoint::check(protocol, url, key, headers, config.require_https, network)?;
                Ok(Route::Remote(Remote::Http(Arc::new(endpoint))))
            };
        let mut price = Price::default();
        let route = match &choice.access {
            Err(failure) => Err(failure.clone()),
            Ok(Access::LocalOcr) => Ok(Route::LocalOcr),
            Ok(Access::Direct {
                protocol,
                base_url,
                api_key,
                headers,
            }) => direct(*protocol, base_url, api_key.as_ref(), headers),
            Ok(Access::Pi { provider }) => {
                Login::fetch(provider, choice, host)
                    .await
                    .and_then(|login| {
                        price = login.cost;
                        let protocol = login.protocol(provider);
                        let headers: Vec<_> = login
                            .headers
                            .into_iter()
                            .filter_map(|(k, v)| Some((k, v?)))
                            .collect();
                        if let Some(protocol) = protocol {
                            return direct(
                                protocol,
                                &Secret::new(login.base_url),
                                login.api_key.as_ref(),
                                &headers,
                            );
                        }
                        let secrets = headers
                            .into_iter()
                            .map(|(_, value)| value)
                            .chain(login.api_key)
                            .collect();
                        Ok(Route::Remote(Remote::ThroughPi {
                            provider: provider.clone(),
                            secrets,
                        }))
                    })
            }
        };
        let reach = match &route {
            Ok(Route::Remote(Remote::Http(endpoint))) => endpoint.digest.as_str(),
            Err(failure) => &failure.message,
            Ok(_) => "",
        };
        let options = (
            choice.max_tokens,
            choice.max_tokens_field,
            choice.image_detail,
            &choice.extra_body,
        );
        let identity = sha256_hex(serde_json::json!([choice.label, reach, options]).to_string());
        Self {
            label: choice.label.clone(),
            identity,
            choice: choice.clone(),
            route,
            price,
        }
    }
}

impl Remote {
    pub fn address(&self) -> &str {
        match self {
            Self::Http(endpoint) => &endpoint.address,
            Self::ThroughPi { provider, .. } => provider,
        }
    }

    pub async fn preconnect(&self, clients: &Clients) {
        if let Self::Http(endpoint) = self {
            clients.preconnect(endpoint).await;
        }
    }
}

impl Login {
    async fn fetch(provider: &str, choice: &ModelChoice, host: &Host) -> Result<Self> {
        let label = &choice.label;
        let own_endpoint =
            "set provider to \"openai-compatible\" or \"anthropic\", with baseUrl and apiKey";
        if host.pi_session().is_none() {
            let cause = format!("{label} uses a login of Pi's, so it works only inside Pi");
            return Err(Code::Config.with_fix(
                cause,
                format!("For other uses add a fallback, or {own_endpoint}."),
            ));
        }
        match host
            .ask::<Self>(Ask::Login {
                provider: provider.into(),
                id: choice.id.clone(),
            })
            .await
        {
            None => Err(Code::Config.with_fix(
                format!("Pi has no model {label}"),
                format!("Pick one with /vision model, or {own_endpoint}."),
            )),
            Some(Self {
                error: Some(error), ..
            }) => Err(Code::Auth.with_fix(
                format!("Pi has no login for {label}: {}", one_line(&error, 200)),
                "Run /login in Pi.",
            )),
            Some(login) if !login.input.iter().any(|kind| kind == "image") => {
                Err(Code::ModelNoImage.because(format!("Pi lists {label} as text-only")))
            }
            Some(login) => Ok(login),
        }
    }

    /// `None` where a plain key at a plain address is not the whole story.
    fn protocol(&self, provider: &str) -> Option<Protocol> {
        let is_plain_key = self
            .api_key
            .as_ref()
            .is_some_and(|key| !key.expose().contains("sk-ant-oat"));
        let is_special = provider == "github-copilot" || provider.starts_with("cloudflare");
        if self.oauth || !is_plain_key || is_special || self.base_url.contains('{') {
            return None;
        }
        match self.api.as_str() {
            "openai-completions" => Some(Protocol::OpenAi),
            "anthropic-messages" => Some(Protocol::Anthropic),
            _ => None,
        }
    }
}
