//! The configured models in order, resolved for one caller.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::{
    config::{Access, Config, JsonObject, LOCAL_OCR, ModelChoice},
    error::{Code, Failure, Result},
    net::Network,
    vision::{Host, RemoteModel},
};

/// OCR reads one picture while the next is opened.
const OCR_CONCURRENCY: usize = 1;
/// In the place of a model's name, for the text that a PDF holds.
const OWN_TEXT: &str = "local/pdf";

#[derive(Clone)]
pub struct Chain {
    /// The main model, then the fallbacks. Never empty.
    pub models: Vec<Arc<Model>>,
    /// Whether OCR, or a page's own text, stands in when they all fail.
    pub(super) has_last_resort: bool,
    pub namespace: String,
    pub max_edge_px: u32,
}

pub struct Model {
    pub profile: Profile,
    pub max_tokens: u32,
    /// Changes with any of its settings or credentials.
    pub fingerprint: String,
    pub(super) backend: Backend,
}

/// Who answers, without credentials or limits.
#[derive(Default)]
pub struct Profile {
    pub label: String,
    /// Empty for a host's model, which is known by name: how it is reached changes with the login.
    pub address: String,
    pub image_detail: Option<&'static str>,
    pub extra_body: JsonObject,
}

pub(super) enum Backend {
    Ocr,
    OwnText,
    Remote(Box<RemoteModel>),
    /// One bad entry leaves the others usable.
    Unusable(Failure),
}

impl Chain {
    pub(super) async fn resolve(
        config: &Config,
        network: &Network,
        host: Option<&dyn Host>,
    ) -> Self {
        let resolving = config
            .models
            .iter()
            .map(|choice| Model::resolve(choice, config, network, host));
        let models = join_all(resolving).await;
        Self {
            has_last_resort: true,
            models,
            namespace: config.cache.namespace.clone(),
            max_edge_px: config.limits.max_edge_px,
        }
    }

    pub fn main(&self) -> &Arc<Model> {
        &self.models[0]
    }

    pub fn without_last_resort(&self) -> Arc<Self> {
        Arc::new(Self {
            has_last_resort: false,
            ..self.clone()
        })
    }

    /// One model as a chain of its own, so that no other can hide its failure.
    pub fn only(&self, model: &Arc<Model>) -> Arc<Self> {
        Arc::new(Self {
            models: vec![model.clone()],
            has_last_resort: false,
            ..self.clone()
        })
    }

    /// The same for a model by its `provider/id` or its id. Local OCR can always be named.
    pub fn only_named(&self, name: &str) -> Result<Arc<Self>> {
        if name == LOCAL_OCR {
            return Ok(self.only(&Model::ocr().into()));
        }
        let by_label = self.models.iter().find(|model| model.label() == name);
        let by_id = self
            .models
            .iter()
            .find(|it| it.label().split_once('/').is_some_and(|(_, id)| id == name));
        if let Some(model) = by_label.or(by_id) {
            return Ok(self.only(model));
        }
        let mut choices: Vec<&str> = self
            .models
            .iter()
            .filter(|it| !it.is_ocr())
            .map(|it| it.label())
            .collect();
        choices.push(LOCAL_OCR);
        Err(Code::BadArgument.with_fix(
            format!("No model {name:?} is configured"),
            format!("Name one of: {}.", choices.join(", ")),
        ))
    }

    /// Whether the host would have to make any of the calls.
    pub fn needs_host(&self) -> bool {
        self.models.iter().any(|model| model.host_id().is_some())
    }

    /// The first model that can be asked, and those before it.
    pub(super) fn up_to_first_usable(&self) -> &[Arc<Model>] {
        let first = self
            .models
            .iter()
            .position(|model| !matches!(model.backend, Backend::Unusable(_)));
        &self.models[..=first.unwrap_or(0)]
    }

    /// How many pictures the first usable model takes at once.
    pub fn concurrency(&self) -> usize {
        match self.up_to_first_usable().last().map(|model| &model.backend) {
            Some(Backend::Remote(remote)) => remote.concurrency,
            _ => OCR_CONCURRENCY,
        }
    }
}

impl Model {
    async fn resolve(
        choice: &ModelChoice,
        config: &Config,
        network: &Network,
        host: Option<&dyn Host>,
    ) -> Arc<Self> {
        let backend = Backend::resolve(choice, config, network, host)
            .await
            .unwrap_or_else(Backend::Unusable);
        let address = match (&backend, &choice.access) {
            (Backend::Remote(remote), Ok(Access::Direct(_))) => remote.address(),
            _ => "",
        };
        let profile = Profile {
            label: choice.label.clone(),
            address: address.into(),
            image_detail: choice.image_detail,
            extra_body: choice.extra_body.clone(),
        };
        let fingerprint = match &backend {
            Backend::Ocr | Backend::OwnText => choice.fingerprint(""),
            Backend::Remote(remote) => remote.fingerprint.clone(),
            Backend::Unusable(failure) => choice.fingerprint(&failure.message),
        };
        Arc::new(Self {
            profile,
            max_tokens: choice.max_tokens,
            fingerprint,
            backend,
        })
    }

    pub(super) fn ocr() -> Self {
        Self::local(LOCAL_OCR, Backend::Ocr)
    }

    pub(super) fn own_text() -> Self {
        Self::local(OWN_TEXT, Backend::OwnText)
    }

    fn local(label: &str, backend: Backend) -> Self {
        let profile = Profile {
            label: label.into(),
            ..Profile::default()
        };
        Self {
            profile,
            max_tokens: 0,
            fingerprint: label.into(),
            backend,
        }
    }

    pub fn label(&self) -> &str {
        &self.profile.label
    }

    pub fn is_ocr(&self) -> bool {
        matches!(self.backend, Backend::Ocr)
    }

    /// It reads on this machine, and gives the same whatever is asked.
    pub fn is_local(&self) -> bool {
        matches!(self.backend, Backend::Ocr | Backend::OwnText)
    }

    pub fn host_id(&self) -> Option<&str> {
        match &self.backend {
            Backend::Remote(remote) => remote.host_id(),
            _ => None,
        }
    }

    /// Its name, where it is and how we log in. Holds no secret.
    pub fn describe(&self) -> String {
        let detail = match &self.backend {
            Backend::Ocr | Backend::OwnText => "on this machine, text only".into(),
            Backend::Unusable(failure) => failure.to_string(),
            Backend::Remote(remote) => match remote.has_credentials() {
                Some(true) => format!("{}, key set", remote.address()),
                Some(false) => format!("{}, no key", remote.address()),
                None => "called through Pi".into(),
            },
        };
        format!("{} ({detail})", self.label())
    }
}

impl Backend {
    async fn resolve(
        choice: &ModelChoice,
        config: &Config,
        network: &Network,
        host: Option<&dyn Host>,
    ) -> Result<Self> {
        let remote = match (choice.access.clone()?, host) {
            (Access::LocalOcr, _) => return Ok(Self::Ocr),
            (Access::Direct(connection), _) => {
                RemoteModel::direct(choice, &connection, config, network)?
            }
            (Access::Hosted { provider }, Some(host)) => {
                let login = host.login(&provider, &choice.id).await?;
                RemoteModel::hosted(choice, login, config)
            }
            (Access::Hosted { .. }, None) => {
                return Err(Code::Config.with_fix(
                    format!(
                        "The model {} uses a login of Pi's, so it works only inside Pi",
                        choice.label
                    ),
                    "For other uses add a fallback, or set provider to \"openai-compatible\" or \
                     \"anthropic\", with baseUrl and apiKey.",
                ));
            }
        };
        Ok(Self::Remote(remote.into()))
    }
}
