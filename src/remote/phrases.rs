//! What the chat is told, in English or Chinese.

use super::{
    job::{Job, Status},
    refusal::Refusal,
};

const HELP_IN_ENGLISH: &str = "\
/pi start <alias> [project] [profile]
/pi use <alias>
/pi ask <text>, with any pictures
/pi list
/pi queue [alias]
/pi cancel <id|all>
/pi abort [alias]
/pi stop [alias] [force]";

const HELP_IN_CHINESE: &str = "\
/pi start <别名> [项目] [profile]  启动会话
/pi use <别名>  切换会话
/pi ask <文本>  提问，可附图片
/pi list  列出会话
/pi queue [别名]  查看队列
/pi cancel <编号|all>  取消任务
/pi abort [别名]  中止当前任务
/pi stop [别名] [force]  停止会话";

const LOST_IN_ENGLISH: &str = "\
The controller was stopped. Any job that was running or waiting was cancelled, and replies that \
had not reached you are lost. Use /pi start, and ask again.";

const LOST_IN_CHINESE: &str = "\
控制器曾被停止：运行中和等待中的任务已取消，尚未送达的回复已丢失。\
请用 /pi start 启动后重新提问。";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Language {
    #[default]
    English,
    Chinese,
}

impl Language {
    fn pick(self, english: impl Into<String>, chinese: impl Into<String>) -> String {
        match self {
            Self::English => english.into(),
            Self::Chinese => chinese.into(),
        }
    }
}

pub enum Reply {
    Help,
    Refused(Refusal),
    ChooseSession,
    PicturesNeedAsk,
    Started(String),
    Stopped(String),
    Using(String),
    Accepted {
        id: String,
        alias: String,
        ahead: usize,
    },
    Aborting(Option<String>),
    Cancelled(usize),
    Queue(Vec<Job>),
    Listing {
        sessions: Vec<Listed>,
        projects: String,
        profiles: String,
    },
    /// The controller stopped before it could deliver all that it had for the chat.
    RepliesLost,
}

pub struct Listed {
    pub name: String,
    /// `None` if it has stopped.
    pub jobs: Option<usize>,
}

impl Reply {
    pub fn to_text(&self, language: Language) -> String {
        match self {
            Self::Help => language.pick(HELP_IN_ENGLISH, HELP_IN_CHINESE),
            Self::Refused(refusal) => language.pick(refusal.in_english(), refusal.in_chinese()),
            Self::ChooseSession => language.pick(
                "Choose a session with /pi use <alias>, or /pi start one.",
                "请先用 /pi use <别名> 选择会话，或用 /pi start 启动一个。",
            ),
            Self::PicturesNeedAsk => language.pick(
                "Nothing was done: pictures go with /pi ask.",
                "未执行：图片只能随 /pi ask 发送。",
            ),
            Self::Started(alias) => {
                language.pick(format!("{alias} is running."), format!("{alias} 已启动。"))
            }
            Self::Stopped(alias) => {
                language.pick(format!("{alias} has stopped."), format!("{alias} 已停止。"))
            }
            Self::Using(alias) => {
                language.pick(format!("Now using {alias}."), format!("已切换到 {alias}。"))
            }
            Self::Accepted {
                id,
                alias,
                ahead: 0,
            } => language.pick(
                format!("{alias} is working on {id}."),
                format!("{alias} 正在处理 {id}。"),
            ),
            Self::Accepted { id, alias, ahead } => language.pick(
                format!("{id} is queued for {alias}, behind {ahead}."),
                format!("{id} 已加入 {alias} 的队列，前面还有 {ahead} 个。"),
            ),
            Self::Aborting(Some(id)) => {
                language.pick(format!("Aborting {id}."), format!("正在中止 {id}。"))
            }
            Self::Aborting(None) => language.pick("Nothing is running.", "没有正在运行的任务。"),
            Self::Cancelled(jobs) => language.pick(
                format!("Cancelled {jobs}."),
                format!("已取消 {jobs} 个任务。"),
            ),
            Self::Queue(jobs) if jobs.is_empty() => {
                language.pick("The queue is empty.", "队列为空。")
            }
            Self::Queue(jobs) => {
                let lines: Vec<String> = jobs.iter().map(|job| queue_line(job, language)).collect();
                lines.join("\n")
            }
            Self::Listing {
                sessions,
                projects,
                profiles,
            } => {
                let mut lines: Vec<String> = sessions
                    .iter()
                    .map(|it| session_line(it, language))
                    .collect();
                lines.push(language.pick(
                    format!("Projects: {projects}\nProfiles: {profiles}"),
                    format!("项目：{projects}\nProfile：{profiles}"),
                ));
                lines.join("\n")
            }
            Self::RepliesLost => language.pick(LOST_IN_ENGLISH, LOST_IN_CHINESE),
        }
    }
}

fn queue_line(job: &Job, language: Language) -> String {
    let state = match job.status {
        Status::Running => language.pick("running", "运行中"),
        _ => language.pick("waiting", "等待中"),
    };
    format!("{} {state}: {}", job.id, job.preview)
}

fn session_line(Listed { name, jobs }: &Listed, language: Language) -> String {
    match jobs {
        Some(jobs) => language.pick(
            format!("{name}: running, jobs: {jobs}"),
            format!("{name}：运行中，任务 {jobs} 个"),
        ),
        None => language.pick(format!("{name}: stopped"), format!("{name}：已停止")),
    }
}

pub fn result(job: &Job, language: Language) -> String {
    let verdict = match job.status {
        Status::Failed => language.pick("failed", "失败"),
        Status::Cancelled => language.pick("was cancelled", "已取消"),
        _ if job.interrupted => language.pick("was aborted", "已中止"),
        _ => language.pick("is done", "完成"),
    };
    let heading = format!("[{}] {} {verdict}", job.alias, job.id);
    let mut lines = vec![heading.as_str()];
    lines.extend(job.error_code);
    lines.extend(job.error_message.as_deref());
    lines.extend(job.result_text.as_deref());
    lines.join("\n")
}
