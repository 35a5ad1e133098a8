//! Tells a model that never got the image from one that describes it.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::prefix;

/// A model that has anything to report writes more than this.
const MAX_CHARS: usize = 700;

const PREAMBLE: &str = "(i'm sorry|i am sorry|sorry|i apologi[sz]e|unfortunately|hmm|however|but\
    |it (seems|looks|appears)( like| that| as if)?|as an? [a-z -]+|i'd be (happy|glad) to help\
    |很?抱歉|对不起|不好意思|申し訳(ありません|ございません)が?|すみませんが?|[ ,.!，。！、])*";

/// How such an answer starts. `IMAGE` stands for the word, and `END` for the end of a clause.
const OPENINGS: [&str; 8] = [
    "i (don't|do not|can't|cannot|didn't|did not) (see|find|receive) (any|an|the|your) \
     (attached )?IMAGE( attached| provided| uploaded| included| shared| in your| in (the|our) \
     (message|conversation|chat)| here| to |END)",
    "i('m| am)? (can't|cannot|unable to|not able to|don't have the ability to) (directly )?\
     (see|view|process|access|analy[sz]e)( or [a-z]+)? (images|pictures|the IMAGEEND)",
    "no IMAGE (was|has been|seems to be|appears to be) \
     (attached|provided|uploaded|included|shared)",
    "there('s| is| was) no IMAGE (attached|provided|uploaded|included|shared)",
    "you (haven't|have not|didn't|did not|forgot to) (attach|provide|upload|include|share)[a-z]* \
     (any|an|the) IMAGE",
    "(我|您|你)(似乎|好像|目前|还|并)*(没有|未|没|无法|不能)(直接)?(看到|收到|查看|上传|提供)\
     (您|你|上传|提供|的|任何)*(图片|图像|截图)END",
    "我(似乎|好像|目前)*看不到(您|你|上传|提供|的|任何)*(图片|图像|截图)END",
    "画像(が添付されていない|が添付されていません|が見当たりません|を(見る|確認する)ことができません)",
];

const TO_THE_READER: [&str; 14] = [
    " you",
    " please",
    " i ",
    " i'",
    " me ",
    " seems",
    " looks like",
    " may ",
    " might ",
    "请",
    "您",
    "你",
    "我",
    "ください",
];

static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let openings = OPENINGS
        .join("|")
        .replace("IMAGE", "(image|picture|screenshot|photo|attachment)s?")
        .replace("END", "([.,!，。！]|$)");

    Regex::new(&format!("^{PREAMBLE}({openings})")).expect("a valid pattern")
});

pub(super) fn says_it_has_no_image(answer: &str) -> bool {
    const WORDS: [&str; 7] = [
        "image",
        "picture",
        "screenshot",
        "photo",
        "attachment",
        "图",
        "画像",
    ];
    if prefix(answer, MAX_CHARS).len() < answer.len() {
        return false;
    }
    let answer = answer.to_lowercase().replace('’', "'");
    // Compiling the pattern takes a millisecond, which most answers need not wait for.
    WORDS.iter().any(|word| answer.contains(word))
        && PATTERN
            .find(&answer)
            .is_some_and(|opening| !goes_on_to_describe(&answer, opening.end()))
}

/// A complaint goes on to the reader. A description of an upload form goes on about the form.
fn goes_on_to_describe(answer: &str, opening_end: usize) -> bool {
    let last_of_opening = answer.floor_char_boundary(opening_end.saturating_sub(1));
    let mut sentences =
        answer[last_of_opening..].split(['.', '!', ';', ':', '。', '！', '；', '：']);
    let next = format!(" {} ", sentences.nth(1).unwrap_or_default());
    !next.trim().is_empty() && !TO_THE_READER.iter().any(|word| next.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_models_own_complaint_counts() {
        for blind in [
            "I don't see any image attached to your message. Could you upload it?",
            "I’m sorry, but I can’t see the image. Please describe it.",
            "It looks like no image was provided.",
            "As a text-based AI, I cannot view images.",
            "抱歉，我没有看到您上传的图片。",
            "画像が添付されていないようです。",
        ] {
            assert!(says_it_has_no_image(blind), "{blind}");
        }
        for seeing in [
            "I don't see any error in the image.",
            "I don't see any image of a cat; it shows a dog.",
            "I don't see an image on this page, only a broken link.",
            "I can't see the image's caption clearly.",
            "The dialog says \"No image was attached\".",
            "No image attached",
            "There is no image attached to the email; the attachment row is empty.",
            "No image was uploaded: the form shows a red banner.",
            "I don't see the image. The page shows a broken-image icon.",
            "我没有看到图片中有报错。",
        ] {
            assert!(!says_it_has_no_image(seeing), "{seeing}");
        }
    }
}
