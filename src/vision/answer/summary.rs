//! Takes the summary and tags off the end of an answer. Models format them freely, or omit them.

use crate::text::one_line;

const MAX_SUMMARY_CHARS: usize = 160;
const MAX_TAGS: usize = 12;
const SUMMARY_LABELS: [&str; 4] = ["summary", "摘要", "总结", "要約"];
const TAG_LABELS: [&str; 3] = ["tags", "标签", "タグ"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// Empty if the model wrote none.
    pub line: String,
    pub tags: Vec<String>,
}

impl Summary {
    /// Adds that of a later part of the same answer.
    pub(super) fn absorb(&mut self, later: Self) {
        if self.line.is_empty() {
            self.line = later.line;
        }
        for tag in later.tags {
            if self.tags.len() < MAX_TAGS && !self.tags.contains(&tag) {
                self.tags.push(tag);
            }
        }
    }

    /// The model's own line or, failing that, the start of its answer.
    pub fn line_or_start_of(&self, answer: &str) -> String {
        let source = if self.line.is_empty() {
            answer
        } else {
            &self.line
        };
        let words: Vec<&str> = source.split_whitespace().take(MAX_SUMMARY_CHARS).collect();
        one_line(&words.join(" "), MAX_SUMMARY_CHARS)
    }
}

/// The answer proper, and what followed it.
pub(super) fn split_off(answer: &str) -> (&str, Summary) {
    let mut body = answer.trim_end();
    let mut line = None;
    let mut tags = None;
    loop {
        let (before, last) = body.rsplit_once('\n').unwrap_or(("", body));
        match (labelled(last, &SUMMARY_LABELS), labelled(last, &TAG_LABELS)) {
            (Some(value), _) if line.is_none() => line = Some(value),
            (_, Some(value)) if tags.is_none() => tags = Some(value),
            _ => break,
        }
        body = before.trim_end();
    }
    if body.is_empty() {
        body = line.unwrap_or(answer);
    }
    let summary = Summary {
        line: line.unwrap_or_default().to_owned(),
        tags: split_tags(tags.unwrap_or_default()),
    };
    (body, summary)
}

fn split_tags(list: &str) -> Vec<String> {
    let tags = list
        .split([',', '，', '、'])
        .map(|tag| one_line(tag.trim_matches([' ', '#', '`', '.', '。']), 40));
    tags.filter(|tag| !tag.is_empty()).take(MAX_TAGS).collect()
}

fn labelled<'a>(line: &'a str, labels: &[&str]) -> Option<&'a str> {
    let (label, value) = line.split_once([':', '：'])?;
    let label = label.trim_matches([' ', '*', '#', '-']);
    let value = value.trim_matches([' ', '*', '\r']);
    let is_known = labels.iter().any(|known| known.eq_ignore_ascii_case(label));
    (is_known && !value.is_empty()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_labels_are_taken_off_however_they_are_dressed() {
        let mut random = fastrand::Rng::with_seed(2);
        let body = "Tags: shown in the picture\n  total 42";
        for _ in 0..200 {
            let mut line = |labels: [&str; 2], value: &str| {
                let bold = random.choice(["", "**"]).unwrap();
                let colon = random.choice([": ", "："]).unwrap();
                format!(
                    "{}{bold}{}{colon}{bold}{value}",
                    random.choice(["\n", "\r\n\r\n"]).unwrap(),
                    random.choice(labels).unwrap()
                )
            };
            let answer = [
                body,
                &line(["Summary", "摘要"], "An invoice."),
                &line(["TAGS", "标签"], "#bill，发票"),
            ]
            .concat();
            let expected = Summary {
                line: "An invoice.".into(),
                tags: vec!["bill".into(), "发票".into()],
            };
            assert_eq!(split_off(&answer), (body, expected), "{answer}");
        }
    }

    #[test]
    fn an_answer_without_labels_is_its_own_summary() {
        let (text, summary) = split_off("A cat\non a mat.");
        assert_eq!(summary.line_or_start_of(text), "A cat on a mat.");
    }
}
