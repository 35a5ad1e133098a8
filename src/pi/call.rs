//! What every hook, command and tool request has in common: settings, a session and the gate.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    gate::Gate,
    link::{Ask, Link},
    protocol::{Envelope, GateState, PiUsage, Reply},
    session::Session,
    sessions::Sessions,
};
use crate::{
    config::{Caller, Config, ConfigFile, Home, variables_for},
    error::Result,
    events::Reporter,
    reading::{Context, Engine},
    tools::Toolbox,
    vision::Host,
};

#[derive(Clone)]
pub struct Call {
    pub(super) envelope: Envelope,
    pub(super) context: Arc<Context>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) session: Arc<Session>,
    pub(super) link: Link,
    pub(super) gate: Gate,
    pub(super) cancel: CancellationToken,
}

impl Call {
    /// The session is joined at once, so that a cancellation that comes a moment later reaches
    /// this call. The settings are read afresh, so that an edit needs no restart.
    pub fn begin(
        mut envelope: Envelope,
        link: Link,
        home: Home,
        engine: Arc<Engine>,
        sessions: Arc<Sessions>,
    ) -> impl Future<Output = Self> {
        let session = sessions.open(&envelope.session);
        let cancel = session.cancellation();
        if envelope.session.aborted {
            cancel.cancel();
        }
        async move {
            fetch_referred_variables(&mut envelope, &home, &link).await;
            let caller = envelope.caller(home);
            let config = Config::load_or_broken(&caller);
            session.restore(&link, &config.cache).await;
            let gate = Gate::of(&envelope.pi, &config, &caller);
            let context = hosted_context(engine, config, caller, &link, &session);
            Self {
                envelope,
                context,
                sessions,
                session,
                link,
                gate,
                cancel,
            }
        }
    }

    /// Writes to the config file, and makes that count now even where variables would override it.
    pub(super) fn save_settings(&mut self, changes: Vec<(&str, Value)>) -> Result<()> {
        let overriding: Vec<_> = changes
            .iter()
            .flat_map(|(key, _)| variables_for(key))
            .collect();
        ConfigFile::update(&self.context.caller.home, changes)?;
        self.envelope
            .session
            .overruled
            .extend(overriding.into_iter().map(String::from));

        let caller = self.envelope.caller(self.context.caller.home.clone());
        let config = Config::load_or_broken(&caller);
        self.gate = Gate::of(&self.envelope.pi, &config, &caller);
        let engine = self.context.engine.clone();
        self.context = hosted_context(engine, config, caller, &self.link, &self.session);
        Ok(())
    }

    /// For work that must not involve Pi or the network.
    pub(super) fn local_context(&self) -> Arc<Context> {
        let mut context = self.fresh_context(Reporter::new(|_| {}));
        context.config.ocr.download_url = None;
        context.into()
    }

    /// For work that outlives this request, and so needs a link of its own.
    pub(super) fn context_over(&self, link: &Link) -> Arc<Context> {
        let Context {
            engine,
            config,
            caller,
            ..
        } = &*self.context;
        hosted_context(
            engine.clone(),
            config.clone(),
            caller.clone(),
            link,
            &self.session,
        )
    }

    /// For a client that has no logins to lend.
    pub fn context_without_host(&self) -> Arc<Context> {
        self.fresh_context(self.context.progress.clone()).into()
    }

    /// With the same settings, and no host.
    fn fresh_context(&self, progress: Reporter) -> Context {
        let Context {
            engine,
            config,
            caller,
            ..
        } = &*self.context;
        Context::new(engine.clone(), config.clone(), caller.clone(), progress)
    }

    pub(super) fn toolbox(&self) -> Toolbox {
        Toolbox {
            context: self.context.clone(),
            conversation: Some(Arc::new(self.clone())),
            recall: None,
            user: Some(Arc::new(self.link.clone())),
            cancel: self.cancel.clone(),
            scratch_library: self.session.scratch_library.clone(),
            is_ephemeral: self.envelope.session.ephemeral,
        }
    }

    /// A reply that says only how the gate stands.
    pub(super) fn bare_reply(&self) -> Reply {
        let gate = GateState {
            open: self.gate.is_open(),
            blind: !matches!(self.gate, Gate::ModelSees),
        };
        let mut reply = Reply {
            gate: Some(gate),
            ..Reply::default()
        };
        if matches!(self.gate, Gate::SettingsUnreadable(_)) {
            reply
                .warnings
                .push(format!("Images are {}", self.gate.explain()));
        }
        reply
    }

    /// A reply that also hands over what Pi should store and count.
    pub(super) fn reply(&self) -> Reply {
        let model = &self.context.config.models[0].label;
        Reply {
            entries: self.session.take_unsaved(),
            usage: PiUsage::of(self.session.meter.take_unbilled(), model),
            ..self.bare_reply()
        }
    }
}

fn hosted_context(
    engine: Arc<Engine>,
    config: Config,
    caller: Caller,
    link: &Link,
    session: &Session,
) -> Arc<Context> {
    let host = link
        .listener
        .as_ref()
        .map(|_| Arc::new(link.clone()) as Arc<dyn Host>);
    Context::new(engine, config, caller, link.reporter())
        .hosted(host, session.meter.clone())
        .into()
}

/// The shim sends only our own variables unasked.
async fn fetch_referred_variables(envelope: &mut Envelope, home: &Home, link: &Link) {
    let Ok(file) = ConfigFile::read(home) else {
        return;
    };
    let mut names: Vec<String> = file.variables().into_iter().map(String::from).collect();
    names.retain(|name| !envelope.env.contains_key(name));
    if !names.is_empty() {
        let values: BTreeMap<_, _> = link.ask(Ask::Env { names }).await.unwrap_or_default();
        envelope.env.extend(values);
    }
}
