//! What the unit tests share: pictures, a scratch home, and a scripted model on loopback.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, Cursor},
    path::PathBuf,
    sync::Arc,
};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use image::{ImageFormat, Rgb, RgbImage};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::{
    config::{Caller, Config, ConfigFile, Home, Limits},
    document::Opener,
    events::Reporter,
    picture::Picture,
    reading::{Answer, Completeness, Context, Engine},
    vision::Summary,
};

pub fn encoded(pixels: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    pixels.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn picture(file: Vec<u8>) -> Arc<Picture> {
    let opener = Opener::new(Limits::default(), &BTreeMap::new());
    Picture::first_of(&opener.check(file.into()).unwrap()).unwrap()
}

/// A small PNG that differs for each number.
pub fn numbered_png(number: u8) -> Vec<u8> {
    encoded(
        &RgbImage::from_pixel(64, 48, Rgb([number, 9, 9])),
        ImageFormat::Png,
    )
}

pub fn numbered_picture(number: u8) -> Arc<Picture> {
    picture(numbered_png(number))
}

/// Rich in what trips a scanner: quotes, backslashes, brackets and long strings.
pub fn random_json(random: &mut fastrand::Rng, depth: u8) -> Value {
    let length = random.usize(..4);
    match random.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => json!(random.choice([None, Some(true)])),
        1 => json!(f64::from(random.i8(..)) / 4.0),
        2 | 3 => random_text(random).into(),
        4 => (0..length)
            .map(|_| random_json(random, depth - 1))
            .collect(),
        _ => (0..length)
            .map(|_| (random_text(random), random_json(random, depth - 1)))
            .collect(),
    }
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let long = "A".repeat(1020);
    let pieces = ["\"", "\\", "{", "]", ",", ":", "\n", "图", "image", &long];
    (0..random.usize(..4))
        .map(|_| random.choice(pieces).unwrap())
        .collect()
}

pub fn answer(text: &str) -> Answer {
    Answer {
        text: text.into(),
        model: "openai-compatible/main".into(),
        summary: Summary::default(),
        notes: Vec::new(),
        completeness: Completeness::Whole,
        transcripts: Vec::new(),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Text(String),
    /// A string is sent as it is, and any other body as JSON.
    Http {
        status: u16,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        body: Value,
    },
    Repeated(String, usize),
    EchoTokenLimit,
    OverOneMebibyte,
    HangUp,
}

impl Reply {
    pub fn error(status: u16, message: &str) -> Self {
        let body = json!({"error": {"message": message}});
        Self::Http {
            status,
            headers: BTreeMap::new(),
            body,
        }
    }

    pub fn cut_off(text: &str) -> Self {
        Self::Http {
            status: 200,
            headers: BTreeMap::new(),
            body: completion(text, "length"),
        }
    }

    fn to_response(&self, request: &Value) -> Response {
        let text = match self {
            Self::Text(text) => text.clone(),
            Self::Repeated(text, times) => text.repeat(*times),
            Self::EchoTokenLimit => request["max_tokens"].to_string(),
            Self::OverOneMebibyte => "A".repeat(1 << 20),
            Self::HangUp => {
                let broken =
                    futures_util::stream::iter([Err::<String, _>(io::Error::other("gone"))]);
                return Body::from_stream(broken).into_response();
            }
            Self::Http {
                status,
                headers,
                body,
            } => {
                let mut response = Response::builder().status(*status);
                for (name, value) in headers {
                    response = response.header(name, value);
                }
                let body = body.as_str().map_or_else(|| body.to_string(), String::from);
                return response.body(body.into()).unwrap();
            }
        };
        Json(completion(&text, "stop")).into_response()
    }
}

fn completion(text: &str, finish_reason: &str) -> Value {
    json!({
        "choices": [{"message": {"content": text}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20},
    })
}

/// Gives the scripted replies in turn, and after them `ANSWER-n` to the nth request.
#[derive(Default)]
pub struct ScriptedModel {
    script: Mutex<VecDeque<Reply>>,
    requests: Mutex<Vec<Value>>,
}

impl ScriptedModel {
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().extend(replies);
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().clone()
    }

    async fn answer(State(model): State<Arc<Self>>, Json(request): Json<Value>) -> Response {
        let mut requests = model.requests.lock();
        let usual = Reply::Text(format!("ANSWER-{}", requests.len() + 1));
        let response = model
            .script
            .lock()
            .pop_front()
            .unwrap_or(usual)
            .to_response(&request);
        requests.push(request);
        response
    }
}

/// A home, a project beside it, and settings that name the scripted model.
pub struct World {
    pub model: Arc<ScriptedModel>,
    pub caller: Caller,
    pub settings: Value,
    _root: TempDir,
}

impl World {
    pub async fn new() -> Self {
        let model = Arc::<ScriptedModel>::default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let router = Router::new()
            .fallback(ScriptedModel::answer)
            .with_state(model.clone());
        tokio::spawn(axum::serve(listener, router).into_future());

        let root = tempfile::tempdir().unwrap();
        let home = root.path().join("home");
        let caller = Caller {
            home: Home(home.join("agent")),
            cwd: root.path().join("project"),
            env: [("HOME".into(), home.display().to_string())].into(),
        };
        std::fs::create_dir(&caller.cwd).unwrap();
        let settings = json!({"model": "main", "baseUrl": url, "ocrModelUrl": url});
        Self {
            model,
            caller,
            settings,
            _root: root,
        }
    }

    pub fn config(&self) -> Config {
        let values = self.settings.as_object().unwrap().clone();
        let file = ConfigFile {
            path: self.caller.home.config_file(),
            values,
        };
        Config::from_file(&file, &self.caller).unwrap()
    }

    /// As a new process would have it.
    pub fn context(&self) -> Arc<Context> {
        let engine = Engine::new(&self.caller.home);
        Context::new(
            engine,
            self.config(),
            self.caller.clone(),
            Reporter::new(drop),
        )
        .into()
    }

    /// Adds the model `spare` at the same endpoint.
    pub fn add_fallback(&mut self) {
        self.settings["fallbacks"] =
            json!([{"model": "spare", "baseUrl": self.settings["baseUrl"]}]);
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.caller.resolve(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }
}
