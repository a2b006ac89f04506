//! One line of a redis.conf, read and written.

use slotwise_resp::split_args;

use crate::syntax::Parsed;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A name and the words after it, from a line of a file or from the command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    pub name: Vec<u8>,
    pub words: Vec<Vec<u8>>,
}

impl Directive {
    /// Gives `None` for a blank line or a comment.
    pub fn parse(line: &[u8]) -> Parsed<Option<Self>> {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
        // Checked in comments too: a file with only CR between its lines may be one long comment.
        if line.contains(&0) || line.contains(&b'\r') {
            return Err(
                "a NUL or a lone CR: save the file as UTF-8 with LF or CRLF line ends".into()
            );
        }
        if line.starts_with(b"#") {
            return Ok(None);
        }
        let mut words = split_args(line).ok_or("unbalanced quotes")?.into_iter();
        Ok(words.next().map(|name| Self { name, words: words.collect() }))
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }
}

/// The lines of a file, each with its ending.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// Writes words so that they read back unchanged and stay on one line, whatever they hold.
pub fn quote_words(words: &[Vec<u8>]) -> String {
    if words.is_empty() {
        return quote(b"");
    }
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

fn quote(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\#".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return String::from_utf8_lossy(word).into();
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("\"{}\"", word.iter().map(escape).collect::<String>())
}
