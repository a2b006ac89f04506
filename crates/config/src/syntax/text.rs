//! Free text, secrets and paths. All are bytes, as clients and file names may hold any.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Parsed, Shown, Syntax, single};

/// Any bytes; the empty string is `None`.
pub struct Text;

impl Syntax for Text {
    type Value = Option<Vec<u8>>;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        Ok(Some(single(words)?.to_vec()).filter(|text| !text.is_empty()))
    }

    fn show(&self, value: &Self::Value) -> Shown {
        Shown::word(value.as_deref().unwrap_or_default())
    }

    fn describe(&self) -> String {
        "text".into()
    }
}

/// Text that must stay out of logs.
pub struct Secret;

impl Syntax for Secret {
    type Value = Option<Vec<u8>>;
    const IS_SECRET: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        Text.parse(words)
    }

    fn show(&self, value: &Self::Value) -> Shown {
        Text.show(value)
    }

    fn describe(&self) -> String {
        Text.describe()
    }
}

pub fn path(word: &[u8]) -> PathBuf {
    OsStr::from_bytes(word).into()
}

/// A path; the empty string is `None`.
pub struct OptionalPath;

impl Syntax for OptionalPath {
    type Value = Option<PathBuf>;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        Ok(Text.parse(words)?.as_deref().map(path))
    }

    fn show(&self, value: &Self::Value) -> Shown {
        value.as_ref().map_or_else(|| Shown::word(""), |path| Path.show(path))
    }

    fn describe(&self) -> String {
        Path.describe()
    }
}

pub struct Path;

impl Syntax for Path {
    type Value = PathBuf;

    fn parse(&self, words: &[&[u8]]) -> Parsed<PathBuf> {
        Ok(OptionalPath.parse(words)?.ok_or("the path can't be empty")?)
    }

    fn show(&self, value: &PathBuf) -> Shown {
        Shown::word(value.as_os_str().as_bytes())
    }

    fn describe(&self) -> String {
        "a path".into()
    }
}

/// A [`FileName`] that is text, since other files list it.
pub struct ListedName(pub &'static str);

impl Syntax for ListedName {
    type Value = String;

    fn parse(&self, words: &[&[u8]]) -> Parsed<String> {
        let name = FileName(self.0).parse(words)?.into_os_string();
        name.into_string().map_err(|_| format!("{} must be UTF-8", self.0))
    }

    fn show(&self, value: &String) -> Shown {
        Shown::word(value.as_bytes())
    }

    fn describe(&self) -> String {
        FileName(self.0).describe()
    }
}

/// A name within a directory, for the setting that is named here.
pub struct FileName(pub &'static str);

impl Syntax for FileName {
    type Value = PathBuf;

    fn parse(&self, words: &[&[u8]]) -> Parsed<PathBuf> {
        let name = single(words)?;
        if name.contains(&b'/') || name.contains(&b'\\') || matches!(name, b"." | b"..") {
            return Err(format!("{} can't be a path, just a filename", self.0));
        }
        Path.parse(words)
    }

    fn show(&self, value: &PathBuf) -> Shown {
        Path.show(value)
    }

    fn describe(&self) -> String {
        "a file name".into()
    }
}
