//! Finds where a model wrote the same thing over and over.

use std::ops::Range;

use memchr::memmem;

/// A log may well repeat a line down a whole screen, and a rule may cross one.
const MIN_REPEATS: usize = 120;
/// Less is enough where it ran on until the answer was cut off.
const MIN_REPEATS_AT_THE_END: usize = 12;
const MIN_BYTES: usize = 800;
const MAX_PERIOD: usize = 2000;
const PROBE_BYTES: usize = 24;
/// A repeated passage may itself hold the probe a few times.
const PERIODS_TRIED: usize = 12;

struct Run {
    span: Range<usize>,
    period: usize,
}

/// The text with one turn of each loop and its count. `None` if it has no loop.
pub(super) fn collapse(text: &str, is_cut_off: bool) -> Option<String> {
    let mut collapsed = String::new();
    let mut copied = 0;
    let mut probe = 0;
    while probe + PROBE_BYTES < text.len() {
        let Some(Run { span, period }) = loop_at(text.as_bytes(), copied, probe, is_cut_off) else {
            probe += MIN_BYTES / 4;
            continue;
        };
        let first_turn = &text.as_bytes()[span.start..span.start + period];
        let to_line_start = memchr::memchr(b'\n', first_turn).map_or(0, |at| at + 1);
        let kept_until = text.ceil_char_boundary(span.start + period + to_line_start);
        let left_out = (span.end - kept_until) / period;
        collapsed.push_str(&text[copied..kept_until]);
        collapsed.push_str(&format!("[… the same {left_out} more times]\n"));
        copied = text.floor_char_boundary(kept_until + left_out * period);
        probe = span.end;
    }
    (copied > 0).then(|| (collapsed + &text[copied..]).trim_end().to_owned())
}

/// The loop that covers `probe`, and starts no sooner than `from`.
fn loop_at(bytes: &[u8], from: usize, probe: usize, is_cut_off: bool) -> Option<Run> {
    let needle = memmem::Finder::new(&bytes[probe..probe + PROBE_BYTES]);
    let ahead = &bytes[probe..bytes.len().min(probe + MAX_PERIOD + PROBE_BYTES)];
    let mut period = 0;
    for _ in 0..PERIODS_TRIED {
        period += 1 + needle.find(&ahead[period + 1..])?;
        let repeats_at = |at: &usize| bytes.get(at + period) == Some(&bytes[*at]);
        let start = (from..probe).rev().take_while(repeats_at).last();
        let last = (probe..bytes.len()).take_while(repeats_at).last()?;
        let span = start.unwrap_or(probe)..last + period + 1;
        let least = if is_cut_off && span.end == bytes.len() {
            MIN_REPEATS_AT_THE_END
        } else {
            MIN_REPEATS
        };
        if span.len() >= MIN_BYTES.max(period * least) {
            return Some(Run { span, period });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_of_any_passage_shrinks_and_what_surrounds_it_stays() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..300 {
            let letters = ['a', 'b', '图', 'é', ' ', '\n', '|'];
            let length = random.usize(1..150);
            let turn: String = (0..length)
                .map(|_| random.choice(letters).unwrap())
                .collect();
            let text = format!("START{}END", turn.repeat(random.usize(800..900)));
            let collapsed = collapse(&text, false).unwrap();
            assert!(collapsed.starts_with(&format!("START{turn}")), "{turn:?}");
            assert!(collapsed.ends_with("END") && collapsed.len() < turn.len() * 4 + 60);
        }
    }

    #[test]
    fn a_screen_of_equal_lines_is_a_loop_only_if_the_answer_ends_in_it_cut_off() {
        let screen = "WARN retrying the connection\n".repeat(60);
        assert_eq!(collapse(&screen, false), None);
        assert_eq!(collapse(&format!("{screen}Done"), true), None);
        assert!(
            collapse(&screen, true)
                .unwrap()
                .ends_with("\n[… the same 58 more times]")
        );
    }
}
