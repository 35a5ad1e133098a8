//! Why a request was refused: the API's status and code, and the reason in English and Chinese.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Forbidden,
    Unauthorized,
    NotFound,
    UnsupportedMediaType,
    PayloadTooLarge,
    InvalidJson,
    InvalidRequest,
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

impl Refusal {
    #[rustfmt::skip]
    fn row(&self) -> (u16, &'static str, [&'static str; 2]) {
        match self {
            Self::Forbidden => (403, "forbidden", ["This address is not in allowedSources.", "来源地址不在 allowedSources 中。"]),
            Self::Unauthorized => (401, "unauthorized", ["The token is missing or wrong.", "令牌缺失或错误。"]),
            Self::NotFound => (404, "not-found", ["There is no such route.", "没有这个接口。"]),
            Self::UnsupportedMediaType => (415, "unsupported-media-type", ["Send application/json.", "请发送 application/json。"]),
            Self::PayloadTooLarge => (413, "payload-too-large", ["The request is over maxBodyBytes.", "请求超过 maxBodyBytes。"]),
            Self::InvalidJson => (400, "invalid-json", ["The body is not a JSON object.", "请求体不是 JSON 对象。"]),
            Self::InvalidRequest => (400, "invalid-request", ["A field is not valid, or the text is empty or over maxTextChars.", "字段无效，或文本为空、超过 maxTextChars。"]),
            Self::InvalidAlias => (400, "invalid-alias", ["An alias is 1 to 32 letters, digits, _ or -.", "别名须为 1 到 32 个字母、数字、_ 或 -。"]),
            Self::InvalidProject => (400, "invalid-project", ["That project is not in the config.", "配置中没有这个项目。"]),
            Self::InvalidProfile => (400, "invalid-profile", ["That profile is not in the config.", "配置中没有这个 profile。"]),
            Self::InvalidImage => (400, "invalid-image", ["A picture must be JPEG, PNG, WebP or GIF, in base64.", "图片须为 base64 编码的 JPEG、PNG、WebP 或 GIF。"]),
            Self::ImageLimit => (413, "image-limit", ["There are more pictures than maxImageCount.", "图片数量超过 maxImageCount。"]),
            Self::ImageTooLarge => (413, "image-too-large", ["A picture is over maxImageBytesPerImage.", "单张图片超过 maxImageBytesPerImage。"]),
            Self::ImageTotalTooLarge => (413, "image-total-too-large", ["The pictures are over maxImageBytesTotal.", "图片总大小超过 maxImageBytesTotal。"]),
            Self::VisionRequired => (409, "vision-required", ["This session's profile takes no pictures.", "该会话的 profile 不接收图片。"]),
            Self::SessionNotFound => (404, "session-not-found", ["That session is not running. Use /pi start.", "该会话没有运行，请用 /pi start 启动。"]),
            Self::SessionConflict => (409, "session-conflict", ["That alias is stopping, or belongs to another project or profile.", "该别名正在停止，或已绑定其他项目或 profile。"]),
            Self::SessionLimit => (429, "session-limit", ["Too many sessions are running. Stop one first.", "运行中的会话已达上限，请先停止一个。"]),
            Self::SessionBusy => (409, "session-busy", ["It still has jobs. Add force to cancel them.", "会话仍有任务，加上 force 可取消它们。"]),
            Self::StartFailed(_) => (503, "start-failed", ["Pi did not start.", "Pi 启动失败。"]),
            Self::StopTimeout => (503, "stop-timeout", ["Pi has not exited yet.", "Pi 尚未退出。"]),
            Self::StateWriteError => (500, "state-write-error", ["statePath cannot be written.", "无法写入 statePath。"]),
            Self::RequestConflict => (409, "request-conflict", ["That requestId was used for something else.", "该 requestId 已用于其他内容。"]),
            Self::QueueFull => (429, "queue-full", ["The queue is full. Wait, or use /pi cancel.", "队列已满，请稍候或用 /pi cancel 取消。"]),
            Self::JobNotFound => (404, "job-not-found", ["There is no such job.", "没有这个任务。"]),
        }
    }

    pub fn explain(&self, in_chinese: bool) -> String {
        let reason = self.row().2[usize::from(in_chinese)];
        match self {
            Self::StartFailed(cause) => format!("{reason} {cause}"),
            _ => reason.to_owned(),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, code, _) = self.row();
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (
            status,
            Json(json!({"error": code, "message": self.explain(false)})),
        )
            .into_response()
    }
}
