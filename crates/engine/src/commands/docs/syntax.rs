//! Reads a declaration's `syntax` into the tree of arguments that COMMAND DOCS gives.
//!
//! `[a]` is optional, `<a | b>` is a choice, and `...` repeats what its brackets hold. A word with
//! no lower-case letter is typed as it stands; any other names a value.

use std::iter::Peekable;

#[derive(Debug, PartialEq)]
pub(super) struct Argument {
    /// The word that is typed before it.
    pub token: Option<&'static str>,
    pub body: Body,
    pub is_optional: bool,
    pub repeats: bool,
    /// Whether the token is typed again for each repetition.
    pub repeats_token: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Body {
    /// The token is all there is.
    Nothing,
    Value(&'static str),
    OneOf(Vec<Argument>),
    Block(Vec<Argument>),
}

/// The text, with only its brackets understood.
#[derive(PartialEq)]
enum Node {
    Word(&'static str),
    Group { alternatives: Vec<Vec<Node>>, is_optional: bool, repeats: bool },
}

/// `None` if the brackets do not match, or enclose nothing.
pub(super) fn parse(syntax: &'static str) -> Option<Vec<Argument>> {
    const BRACKETS: [char; 4] = ['[', ']', '<', '>'];
    let pieces = syntax.split(' ').flat_map(|word| word.split_inclusive(BRACKETS));
    let mut words = pieces
        .flat_map(|piece| {
            let word = piece.trim_end_matches(BRACKETS);
            [word, &piece[word.len()..]]
        })
        .filter(|word| !word.is_empty())
        .peekable();
    let nodes = read_sequence(&mut words)?;
    words.next().is_none().then(|| arguments(&nodes))
}

fn read_sequence(words: &mut Peekable<impl Iterator<Item = &'static str>>) -> Option<Vec<Node>> {
    let mut nodes = Vec::new();
    while let Some(word) = words.next_if(|word| !["]", ">", "|", "..."].contains(word)) {
        let closer = match word {
            "[" => "]",
            "<" => ">",
            _ => {
                nodes.push(Node::Word(word));
                continue;
            }
        };
        let mut alternatives = vec![read_sequence(words)?];
        while words.next_if_eq(&"|").is_some() {
            alternatives.push(read_sequence(words)?);
        }
        let (mut is_optional, repeats) = (word == "[", words.next_if_eq(&"...").is_some());
        if words.next()? != closer || alternatives.iter().any(Vec::is_empty) {
            return None;
        }
        if let [again] = &alternatives[..]
            && repeats
            && nodes.ends_with(again)
        {
            nodes.truncate(nodes.len() - again.len());
            is_optional = false;
        }
        nodes.push(Node::Group { alternatives, is_optional, repeats });
    }
    Some(nodes)
}

/// The arguments of a sequence, with each token joined to the value that must follow it.
fn arguments(nodes: &[Node]) -> Vec<Argument> {
    let mut all = Vec::<Argument>::new();
    for mut next in nodes.iter().map(argument) {
        if next.token.is_none()
            && !next.is_optional
            && let Some(word) = all.pop_if(|last| last.body == Body::Nothing && last.is_plain())
        {
            next.token = word.token;
        }
        all.push(next);
    }
    all
}

fn argument(node: &Node) -> Argument {
    match node {
        Node::Word(name) if name.contains(char::is_lowercase) => Argument::of(Body::Value(name)),
        Node::Word(token) => Argument { token: Some(token), ..Argument::of(Body::Nothing) },
        Node::Group { alternatives, is_optional, repeats } => {
            let choices = alternatives.iter().map(|nodes| join(arguments(nodes), Body::Block));
            let mut whole = join(choices.collect(), Body::OneOf);
            whole.is_optional |= is_optional;
            whole.repeats |= repeats;
            whole.repeats_token |= *repeats && whole.token.is_some();
            whole
        }
    }
}

fn join(mut parts: Vec<Argument>, body: fn(Vec<Argument>) -> Body) -> Argument {
    if parts.len() == 1 { parts.remove(0) } else { Argument::of(body(parts)) }
}

impl Argument {
    fn of(body: Body) -> Self {
        Self { token: None, body, is_optional: false, repeats: false, repeats_token: false }
    }

    fn is_plain(&self) -> bool {
        !self.is_optional && !self.repeats
    }

    pub fn parts(&self) -> &[Self] {
        match &self.body {
            Body::OneOf(parts) | Body::Block(parts) => parts,
            Body::Nothing | Body::Value(_) => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::REGISTRY;

    fn fewest_words(argument: &Argument) -> usize {
        let parts = argument.parts().iter().map(fewest_words);
        let body = match argument.body {
            _ if argument.is_optional => return 0,
            Body::Nothing | Body::Block(_) => parts.sum(),
            Body::OneOf(_) => parts.min().unwrap(),
            Body::Value(_) => 1,
        };
        usize::from(argument.token.is_some()) + body
    }

    #[test]
    fn every_syntax_is_well_formed_and_fits_its_arity() {
        let mut misfits = Vec::new();
        for entry in REGISTRY.with_subcommands() {
            let name = entry.name;
            let arguments = parse(entry.syntax).unwrap_or_else(|| panic!("the syntax of {name}"));
            let fewest = entry.words + arguments.iter().map(fewest_words).sum::<usize>();
            misfits.extend((entry.handler.is_some() && !entry.accepts(fewest)).then_some(name));
            assert!(!entry.summary.is_empty() && !entry.since.is_empty(), "the docs of {name}");
        }
        assert!(misfits.is_empty(), "the syntax does not fit the arity of {misfits:?}");
    }

    #[test]
    fn a_repetition_takes_in_its_token_only_if_that_is_repeated() {
        let marks = |syntax| {
            let [one] = <[_; 1]>::try_from(parse(syntax).unwrap()).unwrap();
            (one.token, one.is_optional, one.repeats, one.repeats_token)
        };
        assert_eq!(marks("key [key ...]"), (None, false, true, false));
        assert_eq!(marks("[key ...]"), (None, true, true, false));
        assert_eq!(marks("[ID id [id ...]]"), (Some("ID"), true, true, false));
        assert_eq!(marks("[GET pattern [GET pattern ...]]"), (Some("GET"), true, true, true));
    }

    #[test]
    fn unmatched_brackets_are_refused() {
        for syntax in ["[a", "a]", "[a>", "[]", "<a |>", "a | b", "a ..."] {
            assert_eq!(parse(syntax), None, "{syntax}");
        }
    }
}
