//! Redis's rules for splitting a line into words, shared by inline commands and config files.

/// Splits at white space. `"…"` knows `\n`, `\r`, `\t`, `\b`, `\a` and `\xHH`; `'…'` knows only
/// `\'`. Gives `None` if a quote is left open, or if a word goes on after its closing quote.
pub fn split_args(mut line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    loop {
        line = &line[line.iter().take_while(|byte| is_space(**byte)).count()..];
        if line.is_empty() {
            return Some(words);
        }
        let bare = line.iter().take_while(|byte| !b" \t\r\n\"'".contains(byte)).count();
        let mut word = line[..bare].to_vec();
        line = &line[bare..];
        if let [quote @ (b'"' | b'\''), rest @ ..] = line {
            line = read_quoted(rest, *quote, &mut word)?;
        }
        words.push(word);
    }
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

/// Reads up to the closing `quote` into `word`, and returns what follows.
fn read_quoted<'a>(mut text: &'a [u8], quote: u8, word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16).map(|value| value as u8);
    loop {
        let (byte, rest) = match (quote, text) {
            (_, []) => return None,
            (b'"', [b'\\', b'x', high, low, rest @ ..])
                if let (Some(high), Some(low)) = (hex(high), hex(low)) =>
            {
                (high << 4 | low, rest)
            }
            (b'"', [b'\\', escaped, rest @ ..]) => (unescape(*escaped), rest),
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) if *byte == quote => {
                return rest.first().is_none_or(|next| is_space(*next)).then_some(rest);
            }
            (_, [byte, rest @ ..]) => (*byte, rest),
        };
        word.push(byte);
        text = rest;
    }
}

fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes() {
        let words = split_args(br#"  set "a b\x41\n" 'it\'s\n' "" x"y z" "#).unwrap();
        assert_eq!(words, [&b"set"[..], b"a bA\n", b"it's\\n", b"", b"xy z"]);
    }

    #[test]
    fn bad_quotes_are_refused() {
        for line in [r#""open"#, "'open", r#""a"b"#, r#""a\"#] {
            assert_eq!(split_args(line.as_bytes()), None, "{line}");
        }
    }
}
