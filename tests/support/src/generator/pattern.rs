//! The grammar of a command template.

use std::ops::RangeInclusive;

use crate::Result;
use crate::words::{Word, take_word};

/// How often `{ ... }*` and `{ ... }+` repeat at most.
const MAX_REPEATS: usize = 4;

/// Pieces are written one after another into the same word, until a `Space`.
#[derive(Debug)]
pub(super) enum Piece {
    Text(Word),
    Space,
    /// `;`
    NextCommand,
    /// `<1..9>`
    Number(RangeInclusive<i64>),
    /// `<key>`, or `<key:family>`
    Key(Option<String>),
    /// `<command>`
    Command,
    /// `<name>`, given by `@define`
    Named(String),
    /// `{ a | b }`
    Group {
        choices: Choices,
        repeats: Repeats,
    },
}

#[derive(Debug)]
pub(super) enum Repeats {
    Between(RangeInclusive<usize>),
    /// `#{ ... }`: the count is written first.
    Counted(RangeInclusive<usize>),
    /// `{ ... }#`: as often as the last count says.
    AsCounted,
}

/// Alternatives, each with its weight.
#[derive(Debug)]
pub(super) struct Choices(pub Vec<(u32, Vec<Piece>)>);

impl Choices {
    pub fn parse(text: &str) -> Result<Self> {
        match Self::take(text)? {
            (choices, "") => Ok(choices),
            _ => Err("a } closes nothing".into()),
        }
    }

    /// Reads up to the end of the text or an unmatched `}`.
    fn take(mut text: &str) -> Result<(Self, &str)> {
        let mut choices = Vec::new();
        loop {
            let (weight, mut rest) = take_weight(text);
            let mut pieces = Vec::new();
            while !rest.trim_start().is_empty() && !rest.trim_start().starts_with(['|', '}']) {
                let (piece, tail) = take_piece(rest)?;
                pieces.push(piece);
                rest = tail;
            }
            choices.push((weight, pieces));
            match rest.trim_start().strip_prefix('|') {
                Some(tail) => text = tail,
                None => return Ok((Self(choices), rest.trim_start())),
            }
        }
    }

    /// Whether it is a single command that wraps no other.
    pub fn is_one_plain_command(&self) -> bool {
        self.0.iter().flat_map(|(_, pieces)| pieces).all(|piece| match piece {
            Piece::NextCommand | Piece::Command => false,
            Piece::Group { choices, .. } => choices.is_one_plain_command(),
            _ => true,
        })
    }

    /// The names of the placeholders that it needs defined.
    pub fn names(&self) -> Vec<&str> {
        let pieces = self.0.iter().flat_map(|(_, pieces)| pieces);
        let names = pieces.flat_map(|piece| match piece {
            Piece::Named(name) => vec![name.as_str()],
            Piece::Group { choices, .. } => choices.names(),
            _ => Vec::new(),
        });
        names.collect()
    }
}

/// Takes a leading `5x` off the text; without one the weight is 1.
pub(super) fn take_weight(text: &str) -> (u32, &str) {
    let text = text.trim_start();
    let weighted = text.split_once("x ").and_then(|(n, rest)| Some((n.parse().ok()?, rest)));
    weighted.filter(|&(weight, _)| weight > 0).map_or((1, text), |(n, rest)| (n, rest.trim_start()))
}

fn take_piece(text: &str) -> Result<(Piece, &str)> {
    if let Some(inner) = text.strip_prefix("#{").or(text.strip_prefix('{')) {
        return take_group(inner, text.starts_with('#'));
    }
    if let Some(inner) = text.strip_prefix('<') {
        let (name, rest) = inner.split_once('>').ok_or("a <placeholder> is never closed")?;
        return Ok((placeholder(name)?, rest));
    }
    if text.starts_with(['"', '\'']) {
        let (word, rest) = take_word(text)?;
        return Ok((Piece::Text(word), rest));
    }
    if let Some(rest) = text.strip_prefix(';') {
        return Ok((Piece::NextCommand, rest));
    }
    if text.starts_with(char::is_whitespace) {
        return Ok((Piece::Space, text.trim_start()));
    }
    let ends = |character: char| character.is_whitespace() || "{}|<;\"'".contains(character);
    let (word, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
    Ok((Piece::Text(word.into()), rest))
}

fn placeholder(name: &str) -> Result<Piece> {
    Ok(match (name, name.split_once(':'), name.split_once("..")) {
        ("key", ..) => Piece::Key(None),
        ("command", ..) => Piece::Command,
        (_, Some(("key", family)), _) => Piece::Key(Some(family.into())),
        (.., Some((low, high))) => Piece::Number(low.parse()?..=high.parse()?),
        _ => Piece::Named(name.into()),
    })
}

fn take_group(inner: &str, is_counted: bool) -> Result<(Piece, &str)> {
    let (choices, rest) = Choices::take(inner)?;
    let rest = rest.strip_prefix('}').ok_or("a { is never closed")?;
    let ends = |character: char| !character.is_ascii_digit() && !"?*+#.".contains(character);
    let (suffix, rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    let range = match (suffix, suffix.split_once("..")) {
        ("#", _) => return Ok((Piece::Group { choices, repeats: Repeats::AsCounted }, rest)),
        ("", _) => 1..=1,
        ("?", _) => 0..=1,
        ("*", _) => 0..=MAX_REPEATS,
        ("+", _) => 1..=MAX_REPEATS,
        (_, Some((low, high))) => low.parse()?..=high.parse()?,
        _ => return Err(format!("a group cannot end in }}{suffix}").into()),
    };
    let repeats = if is_counted { Repeats::Counted(range) } else { Repeats::Between(range) };
    Ok((Piece::Group { choices, repeats }, rest))
}
