//! Takes the summary and tags off the end of an answer. Models format them freely, or leave them out.

use crate::text::one_line;

const MAX_SUMMARY_CHARS: usize = 160;
const MAX_TAGS: usize = 12;

#[derive(Debug, PartialEq)]
pub(super) struct Catalogued {
    pub text: String,
    pub summary: String,
    pub tags: Vec<String>,
}

impl Catalogued {
    /// For text that was not asked for a summary, where a last line `Tags: ...` is the picture's own.
    pub fn verbatim(text: &str) -> Self {
        let words: Vec<&str> = text.split_whitespace().take(MAX_SUMMARY_CHARS).collect();
        Self {
            text: text.to_owned(),
            summary: one_line(&words.join(" "), MAX_SUMMARY_CHARS),
            tags: Vec::new(),
        }
    }

    pub fn parse(answer: &str) -> Self {
        let (mut body, mut summary, mut tags) = (answer.trim_end(), None, None);
        loop {
            let (before, line) = body.rsplit_once('\n').unwrap_or(("", body));
            match (
                labelled(line, &["summary", "摘要", "总结", "要約"]),
                labelled(line, &["tags", "标签", "タグ"]),
            ) {
                (Some(value), _) if summary.is_none() => summary = Some(value),
                (_, Some(value)) if tags.is_none() => tags = Some(value),
                _ => break,
            }
            body = before.trim_end();
        }
        let plain = Self::verbatim(if body.is_empty() {
            summary.unwrap_or(answer)
        } else {
            body
        });
        let tags = tags
            .unwrap_or_default()
            .split([',', '，', '、'])
            .map(|tag| one_line(tag.trim_matches([' ', '#', '`', '.', '。']), 40));
        Self {
            summary: summary.map_or(plain.summary, |summary| {
                one_line(summary, MAX_SUMMARY_CHARS)
            }),
            tags: tags.filter(|tag| !tag.is_empty()).take(MAX_TAGS).collect(),
            text: plain.text,
        }
    }
}

fn labelled<'a>(line: &'a str, labels: &[&str]) -> Option<&'a str> {
    let (label, value) = line.split_once([':', '：'])?;
    let (label, value) = (
        label.trim_matches([' ', '*', '#', '-']),
        value.trim_matches([' ', '*', '\r']),
    );
    (labels.iter().any(|known| known.eq_ignore_ascii_case(label)) && !value.is_empty())
        .then_some(value)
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
                let (bold, colon) = (
                    random.choice(["", "**"]).unwrap(),
                    random.choice([": ", "："]).unwrap(),
                );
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
            let expected = Catalogued {
                text: body.into(),
                summary: "An invoice.".into(),
                tags: vec!["bill".into(), "发票".into()],
            };
            assert_eq!(Catalogued::parse(&answer), expected, "{answer}");
        }
    }

    #[test]
    fn an_answer_without_labels_is_its_own_summary() {
        assert_eq!(
            Catalogued::parse("A cat\non a mat.").summary,
            "A cat on a mat."
        );
    }
}
