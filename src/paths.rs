//! Where a path really leads, and how to write one down without losing a byte.

use std::{
    fmt::{self, Write},
    path::{Component, Path, PathBuf},
};

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use url::Url;

use crate::{platform, text};

/// Where an absolute path leads, with no symlink or `..` left. Its end need not exist.
pub fn real(path: &Path) -> PathBuf {
    if let Ok(real) = dunce::canonicalize(path) {
        return real;
    }
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(component);
        // At every step, since `missing/..` leads back to where links exist.
        if matches!(component, Component::Normal(_)) {
            real = dunce::canonicalize(&real).unwrap_or(real);
        }
    }
    real
}

/// Whether `path` leads to `folder` or to something below it.
pub fn is_inside(path: &Path, folder: &Path) -> bool {
    real(path).starts_with(real(folder))
}

const ESCAPE: char = char::REPLACEMENT_CHARACTER;

/// A path as text, even if it is not UTF-8, such as a name from a zip file made under GBK.
///
/// Each stray byte is held as U+FFFD and two hex digits, so a folder's text still starts the text
/// of all that is in it.
#[derive(Clone, Debug, PartialEq)]
pub struct PathText(String);

impl PathText {
    pub fn of(path: &Path) -> Self {
        let mut text = String::new();
        for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
            text.push_str(
                &chunk
                    .valid()
                    .replace(ESCAPE, "\u{fffd}EF\u{fffd}BF\u{fffd}BD"),
            );
            for byte in chunk.invalid() {
                let _ = write!(text, "{ESCAPE}{byte:02X}");
            }
        }
        Self(text)
    }

    pub fn from_stored(text: String) -> Self {
        Self(text)
    }

    pub fn as_stored(&self) -> &str {
        &self.0
    }

    pub fn to_path(&self) -> PathBuf {
        platform::path_from_bytes(self.to_bytes())
    }

    /// For showing only.
    pub fn file_name(&self) -> String {
        file_name(&self.to_path())
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut pieces = self.0.split(ESCAPE);
        let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
        for piece in pieces {
            match piece.get(..2).and_then(|digits| hex::decode(digits).ok()) {
                Some(byte) => bytes.extend(byte.into_iter().chain(piece[2..].bytes())),
                None => bytes.extend(format!("{ESCAPE}{piece}").bytes()),
            }
        }
        bytes
    }
}

/// The path itself or, if that is not UTF-8, a `file:` URL, which all our commands take.
impl fmt::Display for PathText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.to_path();
        match path.to_str() {
            Some(text) => f.write_str(text),
            None => match Url::from_file_path(&path) {
                Ok(url) => f.write_str(url.as_str()),
                Err(()) => path.display().fmt(f),
            },
        }
    }
}

/// In JSON a stray byte is a lone surrogate (PEP 383), which is how Python opens such a name.
impl Serialize for PathText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.0.contains(ESCAPE) {
            return serializer.serialize_str(&self.0);
        }
        let mut content = String::new();
        for chunk in self.to_bytes().utf8_chunks() {
            let quoted = text::to_json(&chunk.valid());
            content.push_str(&quoted[1..quoted.len() - 1]);
            for byte in chunk.invalid() {
                let _ = write!(content, "\\udc{byte:02x}");
            }
        }
        let raw = RawValue::from_string(format!("\"{content}\""));
        raw.map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

/// For showing only.
pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn no_spelling_of_an_outside_path_passes_for_inside() {
        let root = tempfile::tempdir().unwrap();
        let project = root.path().join("project");
        fs::create_dir_all(project.join("src")).unwrap();
        symlink(root.path(), project.join("up")).unwrap();
        let is_in_project = |path: &str| is_inside(&project.join(path), &project);

        for path in [
            "../x",
            "nope/../../x",
            "up/x",
            "nope/../up/new/x",
            "up/../project/x",
            "../project2",
        ] {
            assert!(!is_in_project(path), "{path}");
        }
        for path in [
            ".",
            "x",
            "new/deep/x",
            "nope/../x",
            "up/project/src/x",
            "src/../x",
        ] {
            assert!(is_in_project(path), "{path}");
        }
    }

    #[test]
    fn any_bytes_survive_as_text() {
        let pieces: [&[u8]; 7] = [
            b"/",
            b"AB",
            b"\xb7",
            b"\xa2\xc6",
            "图".as_bytes(),
            "\u{fffd}".as_bytes(),
            b"\"",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let bytes = (0..6)
                .flat_map(|_| random.choice(pieces).unwrap())
                .copied()
                .collect();
            let path = platform::path_from_bytes(bytes);
            assert_eq!(PathText::of(&path).to_path().as_os_str(), path.as_os_str());
        }
    }

    #[test]
    fn a_gbk_name_is_written_in_forms_that_open() {
        let path = PathText::of(&platform::path_from_bytes(b"/in/\xb7\xa2 1.png".into()));
        assert_eq!(path.to_string(), "file:///in/%B7%A2%201.png");
        assert_eq!(text::to_json(&path), r#""/in/\udcb7\udca2 1.png""#);
    }
}
