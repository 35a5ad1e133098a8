//! Why a request was refused: the API's status and code, and the reason in English and Chinese.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Forbidden,
    Unauthorized,
    NotFound,
    UnsupportedMediaType,
    PayloadTooLarge,
    InvalidJson,
    /// With the field and its rule.
    InvalidField(String),
    EmptyPrompt,
    TextTooLong,
    InvalidAlias,
    InvalidProject,
    InvalidProfile,
    InvalidImage,
    ImageLimit,
    ImageTooLarge,
    ImageTotalTooLarge,
    VisionRequired,
    SessionNotFound,
    SessionConflict,
    SessionLimit,
    SessionBusy,
    StartFailed(String),
    StopTimeout,
    StateWriteError,
    RequestConflict,
    QueueFull,
    JobNotFound,
}

struct Row {
    status: u16,
    code: &'static str,
    english: &'static str,
    chinese: &'static str,
}

#[derive(Serialize)]
struct RefusalJson {
    error: &'static str,
    message: String,
}

impl Refusal {
    fn row(&self) -> Row {
        match self {
            Self::Forbidden => Row {
                status: 403,
                code: "forbidden",
                english: "This address is not in allowedSources.",
                chinese: "来源地址不在 allowedSources 中。",
            },
            Self::Unauthorized => Row {
                status: 401,
                code: "unauthorized",
                english: "The token is missing or wrong.",
                chinese: "令牌缺失或错误。",
            },
            Self::NotFound => Row {
                status: 404,
                code: "not-found",
                english: "There is no such route.",
                chinese: "没有这个接口。",
            },
            Self::UnsupportedMediaType => Row {
                status: 415,
                code: "unsupported-media-type",
                english: "Send application/json.",
                chinese: "请发送 application/json。",
            },
            Self::PayloadTooLarge => Row {
                status: 413,
                code: "payload-too-large",
                english: "The request is over maxBodyBytes.",
                chinese: "请求超过 maxBodyBytes。",
            },
            Self::InvalidJson => Row {
                status: 400,
                code: "invalid-json",
                english: "The body is not a JSON object.",
                chinese: "请求体不是 JSON 对象。",
            },
            Self::InvalidAlias => Row {
                status: 400,
                code: "invalid-alias",
                english: "An alias is 1 to 32 letters, digits, _ or -.",
                chinese: "别名须为 1 到 32 个字母、数字、_ 或 -。",
            },
            Self::InvalidProject => Row {
                status: 400,
                code: "invalid-project",
                english: "That project is not in the config.",
                chinese: "配置中没有这个项目。",
            },
            Self::InvalidProfile => Row {
                status: 400,
                code: "invalid-profile",
                english: "That profile is not in the config.",
                chinese: "配置中没有这个 profile。",
            },
            Self::InvalidImage => Row {
                status: 400,
                code: "invalid-image",
                english: "A picture must be JPEG, PNG, WebP or GIF, in base64.",
                chinese: "图片须为 base64 编码的 JPEG、PNG、WebP 或 GIF。",
            },
            Self::ImageLimit => Row {
                status: 413,
                code: "image-limit",
                english: "There are more pictures than maxImageCount.",
                chinese: "图片数量超过 maxImageCount。",
            },
            Self::ImageTooLarge => Row {
                status: 413,
                code: "image-too-large",
                english: "A picture is over maxImageBytesPerImage.",
                chinese: "单张图片超过 maxImageBytesPerImage。",
            },
            Self::ImageTotalTooLarge => Row {
                status: 413,
                code: "image-total-too-large",
                english: "The pictures are over maxImageBytesTotal.",
                chinese: "图片总大小超过 maxImageBytesTotal。",
            },
            Self::VisionRequired => Row {
                status: 409,
                code: "vision-required",
                english: "This session's profile takes no pictures.",
                chinese: "该会话的 profile 不接收图片。",
            },
            Self::SessionNotFound => Row {
                status: 404,
                code: "session-not-found",
                english: "That session is not running. Use /pi start.",
                chinese: "该会话没有运行，请用 /pi start 启动。",
            },
            Self::SessionConflict => Row {
                status: 409,
                code: "session-conflict",
                english: "That alias is stopping, or belongs to another project or profile.",
                chinese: "该别名正在停止，或已绑定其他项目或 profile。",
            },
            Self::SessionLimit => Row {
                status: 429,
                code: "session-limit",
                english: "Too many sessions are running. Stop one first.",
                chinese: "运行中的会话已达上限，请先停止一个。",
            },
            Self::SessionBusy => Row {
                status: 409,
                code: "session-busy",
                english: "It still has jobs. Add force to cancel them.",
                chinese: "会话仍有任务，加上 force 可取消它们。",
            },
            Self::StartFailed(_) => Row {
                status: 503,
                code: "start-failed",
                english: "Pi did not start.",
                chinese: "Pi 启动失败。",
            },
            Self::StopTimeout => Row {
                status: 503,
                code: "stop-timeout",
                english: "Pi has not exited yet.",
                chinese: "Pi 尚未退出。",
            },
            Self::StateWriteError => Row {
                status: 500,
                code: "state-write-error",
                english: "statePath cannot be written.",
                chinese: "无法写入 statePath。",
            },
            Self::RequestConflict => Row {
                status: 409,
                code: "request-conflict",
                english: "That requestId was used for something else.",
                chinese: "该 requestId 已用于其他内容。",
            },
            Self::QueueFull => Row {
                status: 429,
                code: "queue-full",
                english: "The queue is full. Wait, or use /pi cancel.",
                chinese: "队列已满，请稍候或用 /pi cancel 取消。",
            },
            Self::JobNotFound => Row {
                status: 404,
                code: "job-not-found",
                english: "There is no such job.",
                chinese: "没有这个任务。",
            },
            Self::InvalidField(_) => Row {
                status: 400,
                code: "invalid-request",
                english: "A field is not valid:",
                chinese: "字段无效：",
            },
            Self::EmptyPrompt => Row {
                status: 400,
                code: "invalid-request",
                english: "text must not be blank unless there are images.",
                chinese: "没有图片时，text 不能为空。",
            },
            Self::TextTooLong => Row {
                status: 400,
                code: "invalid-request",
                english: "text is over maxTextChars.",
                chinese: "text 超过 maxTextChars。",
            },
        }
    }

    pub fn in_english(&self) -> String {
        self.with_detail(self.row().english)
    }

    pub fn in_chinese(&self) -> String {
        self.with_detail(self.row().chinese)
    }

    fn with_detail(&self, reason: &str) -> String {
        match self {
            Self::StartFailed(detail) | Self::InvalidField(detail) => format!("{reason} {detail}"),
            _ => reason.to_owned(),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Row { status, code, .. } = self.row();
        let status = StatusCode::from_u16(status).expect("the table has valid statuses");
        let body = RefusalJson {
            error: code,
            message: self.in_english(),
        };
        (status, Json(body)).into_response()
    }
}
