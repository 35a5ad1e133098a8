//! What the chat is told, in English or Chinese.

use super::{
    config::Config,
    job::{Job, Status},
    refusal::Refusal,
    state::State,
};
use crate::text::{prefix, printable};

/// Below the limits of QQ, Telegram and Discord.
const MAX_MESSAGE_CHARS: usize = 1500;

const HELP: [&str; 2] = [
    "/pi start <alias> [project] [profile]\n/pi use <alias>\n/pi ask <text>, with any pictures\n/pi list\n\
     /pi queue [alias]\n/pi cancel <id|all>\n/pi abort [alias]\n/pi stop [alias] [force]",
    "/pi start <别名> [项目] [profile]  启动会话\n/pi use <别名>  切换会话\n/pi ask <文本>  提问，可附图片\n/pi list  列出会话\n\
     /pi queue [别名]  查看队列\n/pi cancel <编号|all>  取消任务\n/pi abort [别名]  中止当前任务\n/pi stop [别名] [force]  停止会话",
];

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
        sessions: Vec<[String; 2]>,
        projects: String,
        profiles: String,
    },
}

impl Reply {
    pub fn to_text(&self, in_chinese: bool) -> String {
        let language = usize::from(in_chinese);
        let [english, chinese]: [String; 2] = match self {
            Self::Help => HELP.map(String::from),
            Self::Refused(refusal) => [false, true].map(|in_chinese| refusal.explain(in_chinese)),
            Self::ChooseSession => [
                "Choose a session with /pi use <alias>, or /pi start one.",
                "请先用 /pi use <别名> 选择会话，或用 /pi start 启动一个。",
            ]
            .map(String::from),
            Self::PicturesNeedAsk => [
                "Nothing was done: pictures go with /pi ask.",
                "未执行：图片只能随 /pi ask 发送。",
            ]
            .map(String::from),
            Self::Started(alias) => [format!("{alias} is running."), format!("{alias} 已启动。")],
            Self::Stopped(alias) => [format!("{alias} has stopped."), format!("{alias} 已停止。")],
            Self::Using(alias) => [format!("Now using {alias}."), format!("已切换到 {alias}。")],
            Self::Accepted {
                id,
                alias,
                ahead: 0,
            } => [
                format!("{alias} is working on {id}."),
                format!("{alias} 正在处理 {id}。"),
            ],
            Self::Accepted { id, alias, ahead } => [
                format!("{id} is queued for {alias}, behind {ahead}."),
                format!("{id} 已加入 {alias} 的队列，前面还有 {ahead} 个。"),
            ],
            Self::Aborting(Some(id)) => [format!("Aborting {id}."), format!("正在中止 {id}。")],
            Self::Aborting(None) => {
                ["Nothing is running.", "没有正在运行的任务。"].map(String::from)
            }
            Self::Cancelled(jobs) => [
                format!("Cancelled {jobs}."),
                format!("已取消 {jobs} 个任务。"),
            ],
            Self::Queue(jobs) if jobs.is_empty() => {
                ["The queue is empty.", "队列为空。"].map(String::from)
            }
            Self::Queue(jobs) => {
                let state = |job: &Job| {
                    if job.status == Status::Running {
                        ["running", "运行中"]
                    } else {
                        ["waiting", "等待中"]
                    }
                };
                return jobs
                    .iter()
                    .map(|job| format!("{} {}: {}", job.id, state(job)[language], job.preview))
                    .collect::<Vec<_>>()
                    .join("\n");
            }
            Self::Listing {
                sessions,
                projects,
                profiles,
            } => {
                let sessions: String = sessions
                    .iter()
                    .map(|line| format!("{}\n", line[language]))
                    .collect();
                [
                    format!("{sessions}Projects: {projects}\nProfiles: {profiles}"),
                    format!("{sessions}项目：{projects}\nProfile：{profiles}"),
                ]
            }
        };
        if in_chinese { chinese } else { english }
    }
}

pub fn listing(state: &State, config: &Config, current: Option<&str>) -> Reply {
    let line = |(alias, session): (&String, &super::state::Session)| {
        let marker = if current == Some(alias) { "* " } else { "" };
        let name = format!(
            "{marker}{alias} ({}/{})",
            session.binding.project, session.binding.profile
        );
        match (session.is_live(), state.pending(alias).len()) {
            (true, jobs) => [
                format!("{name}: running, jobs: {jobs}"),
                format!("{name}：运行中，任务 {jobs} 个"),
            ],
            (false, _) => [format!("{name}: stopped"), format!("{name}：已停止")],
        }
    };
    Reply::Listing {
        sessions: state.sessions.iter().map(line).collect(),
        projects: names(&config.projects),
        profiles: names(&config.profiles),
    }
}

fn names<T>(entries: &[(String, T)]) -> String {
    entries
        .iter()
        .map(|(name, _)| name.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn result(job: &Job, in_chinese: bool) -> String {
    let verdict = match job.status {
        Status::Failed => ["failed", "失败"],
        Status::Cancelled => ["was cancelled", "已取消"],
        _ if job.interrupted => ["was aborted", "已中止"],
        _ => ["is done", "完成"],
    };
    let heading = format!(
        "[{}] {} {}",
        job.alias,
        job.id,
        verdict[usize::from(in_chinese)]
    );
    let lines = [
        Some(heading.as_str()),
        job.error_code,
        job.error_message.as_deref(),
        job.result_text.as_deref(),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// Cuts at a line break where there is one in the second half.
pub fn split_to_fit(text: &str) -> Vec<String> {
    let text = printable(text);
    let (mut parts, mut rest) = (Vec::new(), text.as_str());
    while !rest.is_empty() {
        let most = prefix(rest, MAX_MESSAGE_CHARS);
        let line_end = most
            .rfind('\n')
            .filter(|at| most.len() < rest.len() && *at > most.len() / 2);
        let (part, after) = rest.split_at(line_end.map_or(most.len(), |at| at + 1));
        parts.extend((!part.trim().is_empty()).then(|| part.to_owned()));
        rest = after;
    }
    parts
}
