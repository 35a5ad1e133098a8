//! The shapes are those of Claude Code 2.1, Codex 0.177 and OpenCode 1.19.

use serde_json::{Value, json};

use super::*;
use crate::{agents::Payload, testing::random_json};

fn found_in(request: Value) -> Vec<String> {
    scan(&request.to_string().into())
        .images
        .iter()
        .map(describe)
        .collect()
}

/// Its data, source, words, original and whether it is the newest.
fn describe(image: &Image) -> String {
    let data = match &image.payload {
        Payload::Inline(data) => String::from_utf8_lossy(data).into_owned(),
        Payload::Elsewhere(_) => "link".into(),
    };
    let source = match &image.source {
        Source::Tool { name, .. } => name,
        _ => "user",
    };
    let original = match &image.original {
        Some(Original::Path(path)) => path,
        _ => "-",
    };
    format!(
        "{data}|{source}|{}|{original}|{}",
        image.words, image.is_newest
    )
}

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

fn image(data: &str) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
}

#[test]
fn claude_code() {
    let call =
        json!({"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "/b.png"}});
    let messages = json!([
        {"role": "user", "content": [
            text("<system-reminder>\nSECRET\n</system-reminder>\n"),
            text("[Image #1] Why?"),
            image("A"),
            text("[Image: source: /a, b.png, original 3024x1964, displayed at 2000x1299.]"),
        ]},
        {"role": "system", "content": "# Environment"},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "t", "content": [image("B")]},
            text("[Image: original 3024x1964, displayed at 2000x1299. Multiply by 1.51.]"),
            text("Your task is to create a detailed summary"),
        ]},
        {"role": "system", "content": "A reminder"},
    ]);
    assert_eq!(
        found_in(json!({"messages": messages})),
        ["A|user|Why?|/a, b.png|false", "B|Read|Why?|/b.png|true"]
    );
}

#[test]
fn codex() {
    let text = |words| json!({"type": "input_text", "text": words});
    let image = |url| json!({"type": "input_image", "image_url": url});
    let input = json!([
        {"role": "developer", "content": [text("You are an agent")]},
        {"role": "user", "content": [text("# AGENTS.md instructions"), text("<environment_context>")]},
        {"role": "user", "content": [
            text("<image name=[Image #1] path=\"big.png\">"), image("data:A"), text("</image>"), text("Why?"),
        ]},
        {"type": "function_call", "name": "view_image", "arguments": "{\"path\":\"s.png\"}", "call_id": "c"},
        {"type": "function_call_output", "call_id": "c", "output": [image("data:B"), image("https://a.test")]},
        {"type": "compaction_trigger"},
    ]);
    assert_eq!(
        found_in(json!({"input": input})),
        [
            "data:A|user|Why?|big.png|false",
            "data:B|view_image|Why?|-|true",
            "link|view_image|Why?|s.png|true"
        ]
    );
}

#[test]
fn opencode() {
    let image = |url| json!({"type": "image_url", "image_url": {"url": url}});
    let read = |path| {
        text(&format!(
            "Called the Read tool with the following input: {}",
            json!({"filePath": path})
        ))
    };
    let call =
        json!({"id": "c", "function": {"name": "read", "arguments": "{\"filePath\":\"/s.png\"}"}});
    let messages = json!([
        {"role": "user", "content": [
            read("/notes.txt"), text("<path>/notes.txt</path> SECRET"),
            read("/big.png"), text("Image read successfully"), image("data:A"),
            read("/doc.pdf"), {"type": "file", "file": {"file_data": "data:application/pdf;P"}},
            {"type": "file", "file": {"filename": "a.csv", "file_data": "data:text/csv;C"}},
            text("Why? [Image 1]"),
        ]},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Image read successfully"},
        {"role": "user", "content": [text("Attached media from tool result:"), image("data:B")]},
    ]);
    assert_eq!(
        found_in(json!({"messages": messages})),
        [
            "data:A|user|Why?|/big.png|false",
            "data:application/pdf;P|user|Why?|/doc.pdf|false",
            "data:B|read|Why?|/s.png|true"
        ]
    );
}

#[test]
fn only_what_the_user_typed_is_the_question() {
    let command = "<command-message>look</command-message>\n<command-args>Why?</command-args>";
    let reminder =
        "<system-reminder>\nIt ends with </system-reminder>.\nSECRET\n</system-reminder>";
    let svg = r#"Why is <image href="a.png"/> not in my <svg>?"#;
    for (texts, question) in [
        ([command, "The token is SECRET"], "Why?"),
        ([reminder, "Why?"], "Why?"),
        (["", svg], svg),
    ] {
        let content = [image("A"), text(texts[0]), text(texts[1])];
        let request = json!({"messages": [{"role": "user", "content": content}]});
        assert_eq!(found_in(request), [format!("A|user|{question}|-|true")]);
    }
}

#[test]
fn the_words_of_a_turn_have_one_limit() {
    let half = json!({"role": "user", "content": "x".repeat(MAX_TEXT_BYTES / 2)});
    let request =
        json!({"messages": [half, half, half, {"role": "user", "content": [image("A")]}]});
    let found = scan(&request.to_string().into());
    assert_eq!(found.images[0].words.matches('x').count(), MAX_TEXT_BYTES);
}

#[test]
fn a_picture_sent_without_words_gets_none_of_an_earlier_turn() {
    let messages = json!([
        {"role": "user", "content": "My password is x"},
        {"role": "assistant", "content": "Noted"},
        {"role": "user", "content": [image("A")]},
    ]);
    assert_eq!(found_in(json!({"messages": messages})), ["A|user||-|true"]);
}

#[test]
fn a_message_that_follows_unanswered_does_not_change_the_question() {
    let messages = json!([{"role": "user", "content": [image("A"), text("Why?")]}, {"role": "user", "content": "Go on"}]);
    assert_eq!(
        found_in(json!({"messages": messages})),
        ["A|user|Why?|-|true"]
    );
}

#[test]
fn only_images_change_whatever_surrounds_them() {
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..500 {
        let [before, input, cache_control] = [0; 3].map(|_| random_json(&mut random, 3));
        let request = |mut block: Value| {
            block["cache_control"] = cache_control.clone();
            let call = json!({"type": "tool_use", "input": {"content": [image("A")], "x": input}});
            let result = json!({"type": "tool_result", "content": [before, block]});
            json!({"x": before, "messages": [{"content": [call]}, {"role": "user", "content": [result]}]})
        };
        let body = Bytes::from(request(image("B")).to_string());
        let rewritten = replace(&body, &scan(&body).blocks, &["a \"b\"".into()]);
        assert_eq!(
            String::from_utf8(rewritten).unwrap(),
            request(text("a \"b\"")).to_string()
        );
    }
}

/// `FUZZ_SECONDS=600 cargo test --lib damaged_requests` runs it for longer.
#[test]
fn damaged_requests_neither_panic_nor_become_invalid_by_our_doing() {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |it| it.parse().unwrap());
    let began = std::time::Instant::now();
    let seed = json!({"model": "m", "messages": [
        {"role": "user", "content": [text("<image path=\"a.png\">"), image("A"), text("[Image: source: b]")]},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "r", "arguments": "{\"path\":1}"}}]},
        {"type": "x_output", "output": [{"type": "input_image", "image_url": "data:"}, {"type": "input_file", "file_data": "JVBER"}]},
        {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "image_url", "image_url": "x", "cache_control": {}}]}]},
    ]});
    let seed = seed.to_string().into_bytes();
    let mut random = fastrand::Rng::with_seed(13);
    let mut runs = 0_u64;
    while runs < 5000 || began.elapsed().as_secs() < seconds {
        let body = Bytes::from(damaged(&seed, &mut random));
        let found = scan(&body);
        let rewritten = replace(
            &body,
            &found.blocks,
            &vec![String::new(); found.blocks.len()],
        );
        let is_valid = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).is_ok();
        assert!(!is_valid(&body) || is_valid(&rewritten), "{body:?}");
        assert!(
            !is_valid(&body) || scan(&rewritten.into()).blocks.is_empty(),
            "{body:?}"
        );
        runs += 1;
    }
    println!("{runs} runs");
}

fn damaged(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..random.usize(1..5) {
        let at = random.usize(..=bytes.len());
        let end = (at + random.usize(..60)).min(bytes.len());
        let from = random.usize(..seed.len());
        let replacement = match random.u8(..5) {
            0 => seed[from..seed.len().min(from + random.usize(..120))].to_vec(),
            1 => vec![random.u8(..)],
            2 => vec![*random.choice(b"\"\\{}[],: \x0c").unwrap(); random.usize(1..1100)],
            _ => Vec::new(),
        };
        let end = if random.bool() { at } else { end };
        bytes.splice(at..end, replacement);
    }
    if random.u8(..8) == 0 {
        bytes.truncate(random.usize(..=bytes.len()));
    }
    bytes
}
