//! Takes a model's thinking and control tokens off its answer. A transcript that shows them stays.

use crate::text::prefix;

const THINKING_TAGS: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("◁think▷", "◁/think▷"), // Kimi
    ("[THINK]", "[/THINK]"), // Mistral
];
/// GLM puts these around the gist of an answer.
const BOX_TOKENS: [&str; 2] = ["<|begin_of_box|>", "<|end_of_box|>"];
const END_TOKENS: [&str; 9] = [
    "<|im_end|>",
    "<|endoftext|>",
    "<|eot_id|>",
    "<|end|>",
    "<|user|>",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<｜end▁of▁sentence｜>",
    "[EOS]",
];
/// How models start to talk to themselves, and never to their reader.
const SIGNS_OF_THINKING: [&str; 20] = [
    "the user wants",
    "the user asks",
    "the user asked",
    "the user is asking",
    "let me ",
    "let's ",
    "i need to ",
    "we need to ",
    "i should ",
    "got it,",
    "okay,",
    "用户想",
    "用户要求",
    "用户问",
    "用户询问",
    "用户希望",
    "用户现在需要",
    "我需要",
    "让我",
    "ユーザーの質問",
];

pub(super) fn answer_in(written: &str) -> String {
    let mut answer = without_thinking(written).trim_end();
    while let Some(rest) = END_TOKENS.iter().find_map(|it| answer.strip_suffix(it)) {
        answer = rest.trim_end();
    }
    let unboxed = answer.replace(BOX_TOKENS[0], "").replace(BOX_TOKENS[1], "");
    unboxed
        .trim_start_matches(['\n', '\r'])
        .trim_end()
        .to_owned()
}

fn without_thinking(text: &str) -> &str {
    for (open, close) in THINKING_TAGS {
        let opens = text.trim_start().starts_with(open);
        match text.split_once(close) {
            Some((before, answer)) if opens || (!before.contains(open) && is_thinking(before)) => {
                return answer.trim_start();
            }
            None if opens => return "",
            _ => {}
        }
    }
    text
}

/// Some chat templates write the opening tag into the prompt, so only the closing one comes back.
/// In doubt the text stays: thinking that is passed on costs less than a transcript that is lost.
fn is_thinking(before_closing_tag: &str) -> bool {
    if before_closing_tag.matches("```").count() % 2 == 1 {
        return false;
    }
    let opening = prefix(before_closing_tag.trim_start(), 120).to_lowercase();
    let first_line = opening.lines().next().unwrap_or_default();
    let reads_like_it = first_line.split(['.', '，', '。']).any(|clause| {
        SIGNS_OF_THINKING
            .iter()
            .any(|it| clause.trim_start().starts_with(it))
    });
    match before_closing_tag.chars().next_back() {
        None => true,
        Some(' ' | '"' | '\'' | '`' | '(' | '*') => false,
        Some(_) => reads_like_it && !first_line.ends_with([':', '：']),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_not_taken_for_thinking() {
        for description in [
            "The user interface shows a terminal.\nERROR at line 12\n</think>\nDone.",
            "用户界面显示一个终端。\nERROR 42\n</think>\n完成",
            "The log shows a stray **</think>** tag on line 3.",
            "ERROR: unexpected token</think>\n$",
        ] {
            assert_eq!(answer_in(description), description);
        }
    }

    #[test]
    fn a_transcript_keeps_every_tag_that_it_shows() {
        let pieces = [
            "error E0382",
            "</think>",
            "<|im_end|>",
            "◁/think▷",
            "",
            "$ cat log",
        ];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let lines: Vec<&str> = (0..5).map(|_| random.choice(pieces).unwrap()).collect();
            let transcript = format!("$ tail out.txt\n{}\n$", lines.join("\n"));
            assert_eq!(answer_in(&transcript), transcript);
            let written = format!("<think>\nHm.\n</think>\n\n{transcript}<|im_end|>\n");
            assert_eq!(answer_in(&written), transcript);
        }
    }
}
