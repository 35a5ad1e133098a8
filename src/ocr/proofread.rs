//! Corrects the recogniser's habitual slips in code and logs, from the ink and from the neighbouring characters.

use super::{
    ink::Mark,
    lines::{Piece, median},
};
use crate::text::{is_cjk, is_han, is_kana};

/// One recognised character, and roughly where its middle is.
#[derive(Clone, Copy)]
pub(super) struct Glyph {
    pub char: char,
    pub x: u32,
}

pub(super) fn proofread(mut glyphs: Vec<Glyph>, piece: &Piece) -> String {
    close_up_dashes(&mut glyphs, piece);
    restore_backticks(&mut glyphs, piece);
    for at in 0..glyphs.len() {
        glyphs[at].char = look_alike(&glyphs, at, piece).unwrap_or(glyphs[at].char);
    }
    correct_case(&mut glyphs, piece);
    let text: String = glyphs.iter().map(|glyph| glyph.char).collect();
    piece
        .grid
        .and_then(|grid| grid.respace(&text, &piece.marks))
        .unwrap_or_else(|| text.trim().to_owned())
}

/// The model is shy of spaces, above all on a line with Chinese or Japanese. Narrow punctuation has gaps
/// around it in a fixed-width font, so only words and commas count.
pub(super) fn lacks_space(left: Glyph, right: Glyph, chance_of_space: f32, piece: &Piece) -> bool {
    let has_gap =
        |percent: u32| piece.has_gap_between(left.x, right.x, piece.area.height * percent / 100);
    match (left.char, right.char) {
        (',', next) => next != ' ' && has_gap(48),
        (a, b) if !a.is_alphanumeric() || !b.is_alphanumeric() || (is_cjk(a) && is_cjk(b)) => false,
        _ if piece.grid.is_some() => has_gap(50),
        _ => (chance_of_space > 0.01 && has_gap(22)) || has_gap(45),
    }
}

fn mark_under<'a>(glyph: &Glyph, piece: &'a Piece) -> Option<&'a Mark> {
    let letters = piece
        .marks
        .iter()
        .filter(|mark| mark.area.height * 3 >= piece.area.height);
    letters.min_by_key(|mark| mark.area.centre().0.abs_diff(glyph.x))
}

/// `v` and `V` differ only in height, which the model judges badly in a short table cell.
fn correct_case(glyphs: &mut [Glyph], piece: &Piece) {
    let is_tall = |c: char| c.is_ascii_digit() || "bdhkABDEFGHKLMNPRT".contains(c);
    let heights = piece
        .marks
        .iter()
        .map(|mark| mark.area.height)
        .filter(|height| height * 4 >= piece.area.height);
    let is_plain = glyphs
        .iter()
        .all(|glyph| glyph.char.is_ascii_alphanumeric() || " ._-".contains(glyph.char));
    let letters: Vec<&mut Glyph> = glyphs
        .iter_mut()
        .filter(|glyph| glyph.char.is_ascii_alphanumeric())
        .collect();
    // Only where each letter surely has a mark of its own.
    if !is_plain || heights.clone().count() != letters.len() {
        return;
    }
    let tall = letters
        .iter()
        .zip(heights.clone())
        .filter(|(glyph, _)| is_tall(glyph.char))
        .map(|(_, height)| height);
    let Some(tall) = median(tall.collect()) else {
        return;
    };
    for (glyph, height) in letters
        .into_iter()
        .zip(heights)
        .filter(|(glyph, _)| "cosuvwxzCOSUVWXZ".contains(glyph.char))
    {
        match height * 100 / tall {
            ..=84 => glyph.char.make_ascii_lowercase(),
            95.. => glyph.char.make_ascii_uppercase(),
            _ => {}
        }
    }
}

/// A fixed-width dash is so short that the model sees spaces in `-->`. A real space would be a whole cell wider.
fn close_up_dashes(glyphs: &mut Vec<Glyph>, piece: &Piece) {
    let is_false_space = |three: &[Glyph]| {
        matches!(
            [three[0].char, three[1].char, three[2].char],
            ['-', ' ', '-' | '>']
        ) && !piece.has_gap_between(three[0].x, three[2].x, piece.area.height * 11 / 20)
    };
    while let Some(at) = glyphs.windows(3).position(is_false_space) {
        glyphs.remove(at + 1);
    }
}

/// The model all but never writes a backtick: it skips it, or writes a quote or a space.
fn restore_backticks(glyphs: &mut Vec<Glyph>, piece: &Piece) {
    let line = piece.area;
    if glyphs.iter().filter(|glyph| !glyph.char.is_ascii()).count() * 4 > glyphs.len() {
        return;
    }
    for (index, mark) in piece.marks.iter().enumerate() {
        let is_small_and_high = mark.area.height * 4 <= line.height
            && mark.area.width * 3 <= line.height
            && mark.area.bottom() <= line.centre().1;
        let gap_before = index
            .checked_sub(1)
            .map(|before| mark.area.x.saturating_sub(piece.marks[before].area.right()));
        let gap_after = piece
            .marks
            .get(index + 1)
            .map(|after| after.area.x.saturating_sub(mark.area.right()));
        // An accent has its letter underneath.
        if !is_small_and_high
            || !mark.shape.falls_to_the_right
            || gap_before == Some(0)
            || gap_after == Some(0)
        {
            continue;
        }
        let x = mark.area.centre().0;
        glyphs.retain(|glyph| {
            !(matches!(glyph.char, '`' | '\'' | '‘' | '’' | '^')
                && glyph.x.abs_diff(x) * 3 <= line.height)
        });
        let is_letter = |glyph: &Glyph| glyph.char != ' ';
        let after = glyphs
            .iter()
            .position(|glyph| is_letter(glyph) && glyph.x > x)
            .unwrap_or(glyphs.len());
        let before = glyphs[..after]
            .iter()
            .rposition(is_letter)
            .map_or(0, |at| at + 1);
        let space = |gap: Option<u32>| {
            gap.is_some_and(|gap| gap * 8 >= line.height * 3)
                .then_some(' ')
        };
        let restored = space(gap_before)
            .into_iter()
            .chain(['`'])
            .chain(space(gap_after));
        glyphs.splice(before..after, restored.map(|char| Glyph { char, x }));
    }
}

/// The character that was probably meant, where it differs from what was read.
fn look_alike(glyphs: &[Glyph], at: usize, piece: &Piece) -> Option<char> {
    let near = |offset: isize| {
        glyphs
            .get(at.checked_add_signed(offset)?)
            .map(|glyph| glyph.char)
    };
    let (before, after) = (near(-1).unwrap_or(' '), near(1).unwrap_or(' '));
    let in_word = |glyph: &&Glyph| glyph.char.is_ascii_alphanumeric();
    let rest_of_word = || {
        glyphs[..at]
            .iter()
            .rev()
            .take_while(in_word)
            .chain(glyphs[at + 1..].iter().take_while(in_word))
            .map(|glyph| glyph.char)
    };
    let mark = || mark_under(&glyphs[at], piece);
    match glyphs[at].char {
        'I' | 'l' | '1' | '丨'
            if rest_of_word().count() <= 1 && mark().is_some_and(|mark| piece.is_bar(mark)) =>
        {
            Some('|')
        }
        // Programmers' fonts put a dot or a slash in the zero.
        '0' if rest_of_word().all(|c| c.is_ascii_alphabetic() || c == '0')
            && rest_of_word().any(|c| !c.is_ascii_hexdigit() && c != 'x') =>
        {
            let is_in_a_name = before.is_ascii_uppercase() || after.is_ascii_alphabetic();
            (is_in_a_name && mark().is_some_and(|mark| mark.shape.is_hollow)).then_some('O')
        }
        'l' if rest_of_word().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
            && rest_of_word().filter(char::is_ascii_digit).count() >= 3
            && after != ' ' =>
        {
            Some('1')
        }
        // No word has "ln" before a consonant, but `userIndex` looks just so without serifs.
        'l' if after == 'n' && near(2).is_some_and(|c| "cdfijpstv".contains(c)) => Some('I'),
        kana if is_han(before) && !('ァ'..='ー').contains(&after) && is_kana(kana) => {
            [('カ', '力'), ('エ', '工'), ('ロ', '口')]
                .into_iter()
                .find(|pair| pair.0 == kana)
                .map(|pair| pair.1)
        }
        _ => None,
    }
}
