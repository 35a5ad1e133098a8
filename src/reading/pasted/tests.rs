use super::find;

/// Each `own.png` must be left to the user, and each `pasted.png` must be in a paste.
#[track_caller]
fn check(text: &str) {
    let pastes = find(text);
    for (name, expected) in [("own.png", false), ("pasted.png", true)] {
        for (at, _) in text.match_indices(name) {
            let is_pasted = pastes.iter().any(|paste| paste.span.contains(&at));
            assert_eq!(is_pasted, expected, "{name} at {at} in:\n{text}");
        }
    }
}

fn materials() -> Vec<String> {
    let written = [
        "$ rsync -av ~/Documents nas:\nPassword: hunter2\n~/Documents/pasted.png\n\nsent 9 bytes",
        "sending incremental file list\n/home/u/pasted.png\nnotes.txt",
        "rsync: [sender] open \"/home/u/pasted.png\": Permission denied (13)",
        "2026-01-02 10:00:01 upload started\nuploading ~/pasted.png\n2026-01-02 10:00:02 done",
        "127.0.0.1 - - [02/Jan/2026:10:00:00] \"GET /pasted.png HTTP/1.1\" 200",
        "```\nOn branch main\nscans/pasted.png\n```",
        "````md\n```\npasted.png\n```\nsee pasted.png\n````",
        "On branch main\n\nUntracked files:\n  (use \"git add\")\n\tpasted.png\n\nnothing added",
        "?? pasted.png\n M src/a.rs",
        "diff --git a/i b/i\n--- a/i\n+++ b/i\n@@ -1 +1 @@\n see pasted.png\n\n+<img src=\"pasted.png\">",
        "-rw-r--r-- 1 u u 9 Jan 2 pasted.png",
        ".\n├── pasted.png\n└── src",
        "src/app.css:12:  background: url(pasted.png)",
        "<div class=\"a\">\n  <img src=\"pasted.png\">\n</div>",
        "{\n  \"icon\": \"pasted.png\"\n}",
        "import logo from './pasted.png';",
        "```js title=\"a.js\"\nload(pasted.png)\n```",
        "```\nsent /home/u/pasted.png\n```",
        "$ ./backup.sh\nPlease enter the password: hunter2\ncopy /home/u/pasted.png",
        "make: Entering directory\nThis is a dry run\ncopy /home/u/pasted.png",
        "a.png  pasted.png  c.png\nd.png  pasted.png",
        "120K\t/home/u/pasted.png",
        "d41d8cd98f00b204e9800998ecf8427e  pasted.png",
        "INFO:root:sent /home/u/pasted.png",
        "time=10 level=info file=/home/u/pasted.png",
        "web-1  | stored /home/u/pasted.png",
        "upload: ./pasted.png to s3://b/pasted.png",
        "site:\n  name: a\n  logo: pasted.png",
        "image = Image.open(\"pasted.png\")\nimage.save(\"b/pasted.png\")",
        "# Tool\n\n![](pasted.png)\n\n![](pasted.png)",
        "Cargo.toml\ndocs/\npasted.png\nREADME.md",
        "Copied a/pasted.png\nCopied b/pasted.png\nCopied c/pasted.png",
        "# Tool\n\n![logo](pasted.png)\n\nThe logo is pasted.png.\n\n## Use\n\n![](pasted.png)",
    ];
    let repeated = [
        "scans/pasted.png\n".repeat(30),
        "/home/u/pasted.png\n".repeat(30),
        "![](pasted.png)\n\n".repeat(60),
    ];
    written
        .map(String::from)
        .into_iter()
        .chain(repeated)
        .collect()
}

#[test]
fn names_in_pasted_material_are_not_the_users() {
    for material in materials() {
        check(&material);
        check(&format!("Why does this fail?\n{material}").replace('\n', "\r\n"));
    }
}

#[test]
fn the_users_own_names_stand_beside_any_material() {
    for material in materials() {
        for gap in ["\n", "\n\n"] {
            check(&format!(
                "Compare own.png with this:{gap}{material}{gap}and see own.png"
            ));
            check(&format!("看看own.png{gap}{material}{gap}请对比own.png"));
        }
    }
    check("12:00:01 started\n12:00:02 GET /pasted.png 200\n/tmp/own.png");
    check("12:00:01 sent pasted.png\n\nMira own.png\n\n12:00:02 sent pasted.png");
    check("```\nlog pasted.png\nmore\n```\nown.png");
    for own in [
        "The login page crashes, screenshot own.png",
        "登录页面崩溃了，截图 own.png",
        "/tmp/own.png",
    ] {
        check(&format!("{own}\n2026-01-02 10:00:01 ERROR pasted.png"));
        check(&format!("{own}\n$ npm test\nFAIL pasted.png"));
    }
    check("@@ -1 +1 @@\n-pasted.png\n+pasted.png\n\n-> see own.png");
}

#[test]
fn what_people_type_is_no_paste() {
    let typed = [
        "own.png",
        "error in own.png",
        "before: own.png\nafter: own.png\nexpected: own.png",
        "Compare:\n- own.png\n- own.png\n  own.png\n\n1. own.png\n2. own.png",
        "/tmp/own.png\n/tmp/notes.txt\n/tmp/a.pdf\n/tmp/b.pdf\n/tmp/own.png",
        "# Task\nBuild it like ![](own.png)",
        "## Goal\nMatch own.png\n\n## Notes\nKeep the colours of own.png",
        "<task>\nImplement own.png\n</task>",
        "The file:\n```\nown.png\n```",
        "See ```own.png``` now\nown.png",
        "src/main.rs:27: why does own.png differ?",
        "Files:\nsrc/a.tsx\nown.png",
        "帮我看看~~~\nown.png 里是什么",
        "## Bug\nIt breaks ![](own.png)\n\n## Expected\nNo break",
        "Please do the following.\n\n# Task\nImplement the page in own.png",
        "src/App.tsx:42: the button should match own.png",
        "On branch main the header looks like own.png",
    ];
    typed.into_iter().for_each(check);
}

#[test]
fn any_text_gives_ordered_pastes_of_whole_lines() {
    let pieces = [
        "\n", "\n\n", "```", "# ", "![", "@@ -", "$ ls", " ", "图", "a.png", "?", "\t", "/",
    ];
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..3000 {
        let text: String = (0..14).map(|_| random.choice(pieces).unwrap()).collect();
        let mut reached = 0;
        for paste in find(&text) {
            let starts_line = paste.span.start == 0 || text[..paste.span.start].ends_with('\n');
            assert!(starts_line && paste.span.start >= reached, "{text}");
            reached = paste.span.end;
        }
    }
}
