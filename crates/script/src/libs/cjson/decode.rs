//! `cjson.decode`. It takes what Redis's takes: any bytes in strings, and numbers as C reads them.

use super::Setting;
use crate::MAX_NESTING;
use crate::lua::{Error, Lua, Result, until_nul};
use crate::sandbox::slot;

pub(super) fn decode(lua: &mut Lua<'_>) -> Result<usize> {
    let settings = super::begin(lua)?;
    let json = lua.expect_text(1)?;
    if matches!(json, [0, _, ..] | [_, 0, ..]) {
        return Err(Error::new("JSON parser does not support UTF-16 or UTF-32"));
    }
    let mut decoder = Decoder {
        json: until_nul(json),
        offset: 0,
        start: 0,
        unescaped: Vec::new(),
        max_depth: MAX_NESTING.min(Setting::DecodeMaxDepth.get(lua, settings) as usize),
        lax_numbers: Setting::DecodeInvalid.get(lua, settings) != 0,
        mark_arrays: Setting::MarkArrays.get(lua, settings) != 0,
    };
    let first = decoder.token(lua);
    decoder.value(lua, first, 0)?;
    decoder.expect(lua, Token::End, "the end")?;
    lua.check_memory(0).map(|()| 1)
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Punctuation(u8),
    /// A value that is on the stack now, and the name of its kind.
    Scalar(&'static str),
    Invalid(&'static str),
    End,
}

const STRING: Token = Token::Scalar("T_STRING");

struct Decoder<'a> {
    json: &'a [u8],
    offset: usize,
    /// Where the last token starts, or where it went wrong.
    start: usize,
    unescaped: Vec<u8>,
    max_depth: usize,
    lax_numbers: bool,
    mark_arrays: bool,
}

impl Decoder<'_> {
    fn unexpected(&self, token: Token, expected: &str) -> Error {
        let found = match token {
            Token::Punctuation(b'{') => "T_OBJ_BEGIN",
            Token::Punctuation(b'}') => "T_OBJ_END",
            Token::Punctuation(b'[') => "T_ARR_BEGIN",
            Token::Punctuation(b']') => "T_ARR_END",
            Token::Punctuation(b':') => "T_COLON",
            Token::Punctuation(_) => "T_COMMA",
            Token::Scalar(name) | Token::Invalid(name) => name,
            Token::End => "T_END",
        };
        Error::new(format!("Expected {expected} but found {found} at character {}", self.start + 1))
    }

    fn expect(&mut self, lua: &mut Lua<'_>, wanted: Token, name: &str) -> Result<()> {
        let token = self.token(lua);
        if token == wanted { Ok(()) } else { Err(self.unexpected(token, name)) }
    }

    /// Leaves the value that starts with `token` on the stack.
    fn value(&mut self, lua: &mut Lua<'_>, token: Token, depth: usize) -> Result<()> {
        let (close, expected) = match token {
            Token::Scalar(_) => return Ok(()),
            Token::Punctuation(b'[') => (b']', "comma or array end"),
            Token::Punctuation(b'{') => (b'}', "comma or object end"),
            _ => return Err(self.unexpected(token, "value")),
        };
        let depth = depth + 1;
        if depth > self.max_depth || !lua.reserve(3) {
            let at = self.offset;
            let problem =
                format!("Found too many nested data structures ({depth}) at character {at}");
            return Err(Error::new(problem));
        }
        lua.push_table(0, 0);
        if close == b']' && self.mark_arrays {
            lua.get_item(Lua::REGISTRY, slot::CJSON_ARRAY_METATABLE);
            lua.set_metatable(-2);
        }
        let mut token = self.token(lua);
        if token == Token::Punctuation(close) {
            return Ok(());
        }
        for position in 1.. {
            if close == b']' {
                self.value(lua, token, depth)?;
                lua.set_item(-2, position)?;
            } else if token == STRING {
                self.expect(lua, Token::Punctuation(b':'), "colon")?;
                token = self.token(lua);
                self.value(lua, token, depth)?;
                lua.set(-3)?;
            } else {
                return Err(self.unexpected(token, "object key string"));
            }
            match self.token(lua) {
                Token::Punctuation(b',') => token = self.token(lua),
                Token::Punctuation(byte) if byte == close => break,
                other => return Err(self.unexpected(other, expected)),
            }
        }
        Ok(())
    }

    fn token(&mut self, lua: &mut Lua<'_>) -> Token {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.json.get(self.offset) {
            self.offset += 1;
        }
        self.start = self.offset;
        let rest = &self.json[self.offset..];
        let (token, len) = match rest {
            [] => (Token::End, 0),
            [byte @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => {
                (Token::Punctuation(*byte), 1)
            }
            [b'"', ..] => {
                return self.string(lua).unwrap_or_else(|problem| {
                    self.start = self.offset;
                    Token::Invalid(problem)
                });
            }
            [b't', b'r', b'u', b'e', ..] | [b'f', b'a', b'l', b's', b'e', ..] => {
                let value = rest[0] == b't';
                lua.push_boolean(value);
                (Token::Scalar("T_BOOLEAN"), if value { 4 } else { 5 })
            }
            [b'n', b'u', b'l', b'l', ..] => {
                lua.push_null();
                (Token::Scalar("T_NULL"), 4)
            }
            [first, ..] => match read_number(rest) {
                Some((number, len)) if *first != b'.' && (self.lax_numbers || is_strict(rest)) => {
                    lua.push_number(number);
                    (Token::Scalar("T_NUMBER"), len)
                }
                _ if *first == b'-'
                    || first.is_ascii_digit()
                    || *first == b'+' && self.lax_numbers =>
                {
                    (Token::Invalid("invalid number"), 0)
                }
                _ => (Token::Invalid("invalid token"), 0),
            },
        };
        self.offset += len;
        token
    }

    fn string(&mut self, lua: &mut Lua<'_>) -> std::result::Result<Token, &'static str> {
        self.offset += 1;
        self.unescaped.clear();
        loop {
            let rest = &self.json[self.offset..];
            let len = rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\')).count();
            let (plain, rest) = rest.split_at(len);
            self.offset += len;
            if rest.starts_with(b"\"") && self.unescaped.is_empty() {
                lua.push_string(plain);
                break;
            }
            self.unescaped.extend(plain);
            let (character, len) = match rest {
                [] => return Err("unexpected end of string"),
                [b'"', ..] => {
                    lua.push_string(&self.unescaped);
                    break;
                }
                [_, byte @ (b'"' | b'\\' | b'/'), ..] => (char::from(*byte), 2),
                [_, b'b', ..] => ('\x08', 2),
                [_, b't', ..] => ('\t', 2),
                [_, b'n', ..] => ('\n', 2),
                [_, b'f', ..] => ('\x0c', 2),
                [_, b'r', ..] => ('\r', 2),
                [_, b'u', ..] => read_unicode_escape(rest).ok_or("invalid unicode escape code")?,
                _ => return Err("invalid escape code"),
            };
            self.unescaped.extend(character.encode_utf8(&mut [0; 4]).bytes());
            self.offset += len;
        }
        self.offset += 1;
        Ok(STRING)
    }
}

/// Reads `\uXXXX`, or two of them for a surrogate pair.
fn read_unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let units = text.chunks_exact(6).map_while(|escape| {
        let mut digits = escape.strip_prefix(b"\\u")?.iter();
        digits.try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    });
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

/// Whether a number starts as JSON allows: no plus, hexadecimal, leading zero, infinity or NaN.
fn is_strict(text: &[u8]) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', next, ..] => !matches!(next, b'0'..=b'9' | b'x' | b'X'),
        [first, ..] => matches!(first, b'0'..=b'9' | b'.'),
        [] => false,
    }
}

/// The longest number at the start of `text`, and its length.
fn read_number(text: &[u8]) -> Option<(f64, usize)> {
    let sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'-' | b'+')));
    let digits =
        |at: usize| at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let start = sign(0);
    let starts_with = |word: &&str| {
        text[start..]
            .get(..word.len())
            .is_some_and(|found| found.eq_ignore_ascii_case(word.as_bytes()))
    };
    if starts_with(&"0x") && text.get(start + 2).is_some_and(u8::is_ascii_hexdigit) {
        let hex = text[start + 2..].iter().map_while(|&digit| char::from(digit).to_digit(16));
        let (value, end) = hex
            .fold((0.0, start + 2), |(sum, end), digit| (sum * 16.0 + f64::from(digit), end + 1));
        return Some((if text[0] == b'-' { -value } else { value }, end));
    }
    let mut end = digits(start);
    if let Some(word) = ["infinity", "inf", "nan"].into_iter().find(starts_with) {
        end += word.len();
    } else {
        if text.get(end) == Some(&b'.') {
            end = digits(end + 1);
        }
        if matches!(text.get(end), Some(b'e' | b'E')) && digits(sign(end + 1)) > sign(end + 1) {
            end = digits(sign(end + 1));
        }
    }
    Some((str::from_utf8(&text[..end]).ok()?.parse().ok()?, end))
}
