//! Command lines as redis-cli takes and prints them: words apart by spaces, `"double quotes"` with
//! backslash escapes, `'single quotes'` with none.

use crate::Result;

pub type Word = Vec<u8>;

/// Splits a line into its words.
pub fn split(line: &str) -> Result<Vec<Word>> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let (word, tail) = take_word(rest)?;
        words.push(word);
        rest = tail.trim_start();
    }
    Ok(words)
}

/// The word at the start of `text`, and what follows it.
pub(crate) fn take_word(text: &str) -> Result<(Word, &str)> {
    if let Some(inner) = text.strip_prefix('\'') {
        let (word, rest) = inner.split_once('\'').ok_or("a single quote is never closed")?;
        return Ok((word.into(), rest));
    }
    if let Some(inner) = text.strip_prefix('"') {
        return unescape(inner);
    }
    let (word, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    Ok((word.into(), rest))
}

fn unescape(text: &str) -> Result<(Word, &str)> {
    let mut word = Word::new();
    let mut bytes = text.bytes();
    loop {
        let mut next = || bytes.next().ok_or("a double quote is never closed");
        let byte = match next()? {
            b'"' => return Ok((word, &text[text.len() - bytes.len()..])),
            b'\\' => match next()? {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'x' => u8::from_str_radix(str::from_utf8(&[next()?, next()?])?, 16)?,
                other => other,
            },
            other => other,
        };
        word.push(byte);
    }
}

/// `bytes` in double quotes, such that [`split`] reads them back.
pub fn quote(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii()).replace("\\'", "'")
}

/// The line that [`split`] turns into `words`.
pub fn join(words: &[Word]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\".contains(byte);
    let show = |word: &Word| {
        if !word.is_empty() && word.iter().all(is_plain) {
            word.escape_ascii().to_string()
        } else {
            quote(word)
        }
    };
    words.iter().map(show).collect::<Vec<_>>().join(" ")
}

/// Takes the leading `[marker argument...]` groups off a line.
pub(crate) fn take_markers(line: &str) -> Result<(Vec<&str>, &str)> {
    let mut markers = Vec::new();
    let mut rest = line.trim_start();
    while let Some(inner) = rest.strip_prefix('[') {
        let (marker, tail) = inner.split_once(']').ok_or("a [marker] is never closed")?;
        markers.push(marker);
        rest = tail.trim_start();
    }
    Ok((markers, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_words_survive_joining_and_splitting() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet = b"a \\'\"\n\x00\xffx";
        for _ in 0..2000 {
            let mut word = || (0..rng.u8(..5)).map(|_| alphabet[rng.usize(..9)]).collect();
            let words: Vec<Word> = vec![word(), word(), word()];
            assert_eq!(split(&join(&words)).unwrap(), words);
        }
    }

    #[test]
    fn an_open_quote_is_an_error() {
        assert!(split("SET k \"v").is_err());
        assert!(split("SET k 'v").is_err());
    }
}
