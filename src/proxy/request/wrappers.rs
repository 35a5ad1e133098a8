//! Tells what the user wrote from what their client adds, and finds the paths in the latter.
//!
//! The words are part of each stored key, so a change here has old pictures read again.

use std::sync::LazyLock;

use regex::Regex;

use super::json::{Document, Value};

/// A text block that starts so is all the client's.
const CLIENT_TEXT: [&str; 18] = [
    // Claude Code
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "[Request interrupted",
    "Base directory for this skill:",
    "CRITICAL: Respond with TEXT ONLY",
    "Your task is to create a detailed summary",
    // Codex
    "<environment_context>",
    "# AGENTS.md instructions",
    "<user_instructions>",
    "<user_shell_command>",
    "<turn_aborted>",
    "<skill>",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    // OpenCode
    "Image read successfully",
    "PDF read successfully",
    "<path>",
    "Generate a title for this conversation:",
];
/// What stands for the earlier conversation after compaction.
const SUMMARIES: [&str; 2] = [
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
];
const COMMANDS: [&str; 2] = ["<command-name>", "<command-message>"];
/// OpenCode sends a tool's images in a user message that starts so.
const TOOL_MEDIA: &str = "Attached media from tool result:";
const READ_CALL: &str = "Called the Read tool with the following input: ";

static INLINE: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        // To the last closing tag, since the file in a reminder may quote one.
        r"(?s:(?m:^) *<system-reminder>(.*</system-reminder>|.*))",
        r"(?s:<ide_[a-z_]+>.*?</ide_[a-z_]+>)",
        r"\[Image #?[0-9]+\]",
        r"\[Image: [^\n]*\]",
        r"^<image( name=[^\n]*)?>$|^</image>$",
    ];
    Regex::new(&parts.join("|")).expect("a valid pattern")
});

pub(super) enum Text {
    /// May be empty.
    Users(String),
    /// What was typed after a slash command. The rest of its message is the command's own text.
    Arguments(String),
    Summary,
    ToolMedia,
}

pub(super) fn classify(text: &str) -> Text {
    let text = text.trim_start();
    if text.starts_with(TOOL_MEDIA) {
        return Text::ToolMedia;
    }
    let words = INLINE.replace_all(text, "");
    let words = words.trim();
    if SUMMARIES.iter().any(|start| words.starts_with(start)) {
        Text::Summary
    } else if COMMANDS.iter().any(|start| words.starts_with(start)) {
        let after = words.split_once("<command-args>").unwrap_or_default().1;
        let arguments = after.split_once("</command-args>").unwrap_or_default().0;
        Text::Arguments(arguments.trim().to_owned())
    } else if words.starts_with(READ_CALL) || CLIENT_TEXT.iter().any(|it| words.starts_with(it)) {
        Text::Users(String::new())
    } else {
        Text::Users(words.to_owned())
    }
}

/// The file that a client's note says an attachment came from.
pub(super) fn named_path(text: &str) -> Option<String> {
    let text = text.trim_start_matches("<system-reminder>").trim();
    if let Some(note) = text.strip_prefix("[Image: source: ") {
        let path = note.rsplit_once(", original ").map(|(path, _)| path);
        return path.or(note.strip_suffix(']')).map(String::from);
    }
    if let Some(tag) = text.strip_prefix("<image ") {
        return Some(tag.split_once("path=\"")?.1.strip_suffix("\">")?.into());
    }
    let arguments = text.strip_prefix(READ_CALL)?;
    path_argument(Document::new(arguments.as_bytes()).root())
}

pub(super) fn path_argument(arguments: Value) -> Option<String> {
    let names = ["file_path", "filePath", "path"];
    let path = names.iter().find_map(|name| arguments.get(name)?.text())?;
    Some(path.into_owned())
}
