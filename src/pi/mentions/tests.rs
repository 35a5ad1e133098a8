use std::{fs, path::Path};

use super::*;
use crate::config::Home;

const PASTED: &str = "pi-clipboard-0a1b2c3d-1111-4222-8333-444455556666.png";

fn caller_with(root: &Path, files: &[&str]) -> Caller {
    for file in files {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), "").unwrap();
    }
    let env = [("HOME".to_owned(), root.join("home").display().to_string())].into();
    Caller {
        home: Home(root.into()),
        cwd: root.into(),
        env,
    }
}

fn in_text(text: &str, caller: &Caller) -> Mentions {
    find(text, &crate::reading::pasted::find(text), caller)
}

/// `ROOT` in `text` stands for the folder. An expected `!` is a name reported as not found.
#[track_caller]
fn check(files: &[&str], text: &str, expected: &[&str]) {
    let root = tempfile::tempdir().unwrap();
    let text = text.replace("ROOT", root.path().to_str().unwrap());
    let name = |mention: Mention| match mention.file {
        Ok(path) => path
            .strip_prefix(root.path())
            .unwrap()
            .display()
            .to_string(),
        Err(failure) => format!(
            "!{}",
            if failure.message.contains("ambiguous") {
                "ambiguous"
            } else {
                ""
            }
        ),
    };
    let found: Vec<String> = in_text(&text, &caller_with(root.path(), files))
        .requested
        .into_iter()
        .map(name)
        .collect();
    assert_eq!(found, expected, "{text}");
}

#[test]
fn every_way_of_writing_a_path() {
    for (file, texts) in [
        (
            "a.png",
            &[
                "a.png",
                "see ./a.png.",
                "@a.png?",
                "`a.png`",
                "(a.png)",
                "[x](a.png)",
                "--in=a.png",
                "“a.png”",
            ][..],
        ),
        (
            "a.png",
            &[
                "看看a.png里的报错",
                "a.pngを分析して",
                "截图：a.png。",
                "看ROOT/a.png",
                "\"look at a.png\"",
                "x\r\na.png\r\n",
            ],
        ),
        (
            "d/my shot.PNG",
            &[
                "\"d/my shot.PNG\"",
                "is d/my shot.PNG ok",
                "@\"d/my shot.PNG\"",
                "'ROOT/d/my shot.PNG'",
            ],
        ),
        (
            "d/my shot.PNG",
            &[
                "![图](./d/my%20shot.PNG)",
                "![](<d/my shot.PNG> \"t\")",
                "file://ROOT/d/my%20shot.PNG",
            ],
        ),
        (
            "Nový obrázek (2).png",
            &[
                "ROOT/Nový\\ obrázek\\ \\(2\\).png what is wrong?",
                "Nový obrázek (2).png",
            ],
        ),
        ("it's.jpeg", &["'ROOT/it'\\''s.jpeg'", "it’s.jpeg"]),
        ("home/p/b.webp", &["~/p/b.webp", "看~/p/b.webp"]),
        ("icon@2x.png", &["icon@2x.png"]),
        ("图片/旧版.png", &["请看图片/旧版.png吧"]),
        (
            "Shot at 9.05.07\u{202f}AM.png",
            &["\"Shot at 9.05.07 AM.png\"", "Shot at 9.05.07\u{a0}AM.png"],
        ),
        ("cafe\u{301}/か\u{3099}.png", &["caf\u{e9}/\u{304c}.png"]),
    ] {
        texts.iter().for_each(|text| check(&[file], text, &[file]));
    }
}

#[test]
fn several_in_order() {
    check(
        &["旧版.png", "新版.png"],
        "对比：ROOT/旧版.png，ROOT/新版.png（手机端）",
        &["旧版.png", "新版.png"],
    );
    check(
        &["a.png", "b.gif"],
        "b.gif,a.png和b.gif",
        &["b.gif", "a.png", "b.gif"],
    );
    check(
        &[PASTED],
        &format!("lookROOT/{PASTED}ROOT/{PASTED}what"),
        &[PASTED, PASTED],
    );
    check(&["a.png"], "https://x.test/b.png a.png", &["a.png"]);
    check(
        &["a.png", "b c.png"],
        "in file:///tmp see a.png and file://ROOT/b c.png",
        &["a.png", "b c.png"],
    );
}

#[test]
fn the_exact_and_the_longest_name_win() {
    check(&["a b.png", "a\u{202f}b.png"], "\"a b.png\"", &["a b.png"]);
    check(
        &["a\u{a0}b.png", "a\u{202f}b.png"],
        "\"a b.png\"",
        &["!ambiguous"],
    );
    check(
        &["my shot.png", "shot.png"],
        "see my shot.png",
        &["my shot.png"],
    );
}

#[test]
fn a_word_that_names_no_file_is_a_word_unless_it_was_marked() {
    let words = [
        "b.png",
        "gone/a.png",
        "gone/图a.png",
        "ba.png",
        "a.png.bak",
        "a.pngs",
        "d.png",
        "*.png",
        "b@2x.png",
    ];
    let urls = [
        "https://x.test/a.png",
        "http://x.test/?f=a.png",
        "![](https://x.test/a.png)",
        "看https://x.test/图a.png",
    ];
    for text in words.into_iter().chain(urls).chain([
        "import '@/assets/b.png'",
        "@bob saw b.png",
        "D:\\a.png",
    ]) {
        check(&["a.png", "d.png/inner"], text, &[]);
    }
    for text in [
        "@b.png",
        "看@b.png",
        "@\"my a.png\"",
        "file:///b.png",
        "![](b.png)",
        "@d.png",
        &format!("/gone/{PASTED}"),
    ] {
        check(&["a.png", "d.png/inner"], text, &["!"]);
    }
}

#[test]
fn pasted_names_are_no_request_but_marked_ones_beside_them_are() {
    let log = "12:00:01 sent a.png\n12:00:02 lost ![](gone.png) @gone.png";
    let files = ["a.png", "b.png", PASTED];
    check(&files, log, &[]);
    check(&files, &format!("{log} @b.png"), &["b.png"]);
    check(&files, &format!("{log}ROOT/{PASTED}"), &[PASTED]);
    check(&files, "```\n@b.png\nmore\n```", &[]);

    let root = tempfile::tempdir().unwrap();
    assert!(!in_text(log, &caller_with(root.path(), &[])).has_pasted_names);
    assert!(in_text(log, &caller_with(root.path(), &files)).has_pasted_names);
}

#[test]
fn a_name_is_found_amid_any_noise_and_spans_never_overlap() {
    let root = tempfile::tempdir().unwrap();
    let caller = caller_with(root.path(), &["needle.png"]);
    let noise = [
        "@", "![", "](", ")", "\\", "\"", "'", "/", "~", "%", "图", "，", " ", "\u{202f}", ".png",
        "file:/", "://", "x", PASTED,
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let mut junk = || {
            (0..random.usize(..12))
                .map(|_| random.choice(noise).unwrap())
                .collect::<String>()
        };
        let text = format!("{}\nneedle.png {}", junk(), junk());
        let found = find(&text, &[], &caller).requested;
        assert_eq!(
            found.iter().filter(|mention| mention.file.is_ok()).count(),
            1,
            "{text}"
        );
        assert!(
            found
                .windows(2)
                .all(|pair| pair[0].span.end <= pair[1].span.start),
            "{text}"
        );
    }
}
