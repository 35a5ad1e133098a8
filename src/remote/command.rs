//! What a `/pi` chat message means.

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    Start {
        alias: &'a str,
        project: Option<&'a str>,
        profile: Option<&'a str>,
    },
    Stop {
        alias: Option<&'a str>,
        force: bool,
    },
    List,
    Use(&'a str),
    Ask(&'a str),
    Queue(Option<&'a str>),
    /// One job, or else all that are waiting.
    Cancel(Option<&'a str>),
    Abort(Option<&'a str>),
    Help,
}

impl<'a> Command<'a> {
    /// The session that it names, if it does.
    pub fn alias(&self) -> Option<&'a str> {
        match *self {
            Self::Start { alias, .. } | Self::Use(alias) => Some(alias),
            Self::Stop { alias, .. } | Self::Queue(alias) | Self::Abort(alias) => alias,
            Self::List | Self::Ask(_) | Self::Cancel(_) | Self::Help => None,
        }
    }
}

const VERBS: [(&str, &str); 8] = [
    ("start", "启动"),
    ("stop", "停止"),
    ("list", "列表"),
    ("use", "使用"),
    ("ask", "提问"),
    ("queue", "队列"),
    ("cancel", "取消"),
    ("abort", "中止"),
];

/// Phones capitalise, and Chinese keyboards type wide slashes and leave out spaces.
pub fn parse(text: &str) -> Command<'_> {
    let after_prefix =
        without_word(text.trim().trim_start_matches(['/', '／']), "pi").unwrap_or_default();
    let Some((verb, rest)) = split_verb(after_prefix) else {
        return Command::Help;
    };
    let words: Vec<&str> = rest.split_whitespace().take(4).collect();

    match (verb, &words[..]) {
        ("ask", _) => Command::Ask(rest),
        ("start", [alias, more @ ..]) if more.len() <= 2 => Command::Start {
            alias,
            project: more.first().copied(),
            profile: more.get(1).copied(),
        },
        ("stop", [word]) if is_force(word) => Command::Stop {
            alias: None,
            force: true,
        },
        ("stop", [alias, word]) if is_force(word) => Command::Stop {
            alias: Some(alias),
            force: true,
        },
        ("stop", [] | [_]) => Command::Stop {
            alias: words.first().copied(),
            force: false,
        },
        ("list", []) => Command::List,
        ("use", [alias]) => Command::Use(alias),
        ("queue", [] | [_]) => Command::Queue(words.first().copied()),
        ("cancel", [] | ["all" | "全部"]) => Command::Cancel(None),
        ("cancel", [id]) => Command::Cancel(Some(id)),
        ("abort", [] | [_]) => Command::Abort(words.first().copied()),
        _ => Command::Help,
    }
}

/// The verb in English, and what follows it.
fn split_verb(text: &str) -> Option<(&'static str, &str)> {
    VERBS.into_iter().find_map(|(english, chinese)| {
        let rest = without_word(text, english).or_else(|| text.strip_prefix(chinese))?;
        Some((english, rest.trim()))
    })
}

fn is_force(word: &str) -> bool {
    word.eq_ignore_ascii_case("force") || word == "强制"
}

fn without_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    (start.eq_ignore_ascii_case(word) && !rest.starts_with(|c: char| c.is_ascii_graphic()))
        .then(|| rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::{Command::*, *};

    #[test]
    fn commands_as_people_type_them() {
        let cases = [
            (
                "/pi start a web fast",
                Start {
                    alias: "a",
                    project: Some("web"),
                    profile: Some("fast"),
                },
            ),
            (
                "／PI\u{3000}Stop  force",
                Stop {
                    alias: None,
                    force: true,
                },
            ),
            (
                "/pi 停止 a 强制",
                Stop {
                    alias: Some("a"),
                    force: true,
                },
            ),
            ("/pi stop a b", Help),
            ("/pi ask这是什么", Ask("这是什么")),
            ("/pi提问 /vision status", Ask("/vision status")),
            ("/pi asking", Help),
            ("/pi cancel all", Cancel(None)),
            ("/pi cancel j4", Cancel(Some("j4"))),
            ("/pizza list", Help),
        ];
        for (text, command) in cases {
            assert_eq!(parse(text), command, "{text}");
        }
    }

    #[test]
    fn whatever_follows_ask_reaches_pi_unchanged() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = [
            "stop", "force", "/pi", " ", "\n", "  ", "停止", "\"", "\u{2028}", "é", "😀",
        ];
        for _ in 0..2000 {
            let text: String = (0..random.usize(..8))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            assert_eq!(parse(&format!("/pi ask {text}")), Ask(text.trim()));
        }
    }
}
