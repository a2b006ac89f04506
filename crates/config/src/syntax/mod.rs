//! The forms that a setting's value takes. Each reads words into a typed value and shows it again.
//!
//! Error texts are Redis's, since CONFIG SET passes them on to clients.

pub mod choice;
pub mod events;
pub mod limits;
pub mod lists;
pub mod network;
pub mod number;
pub mod text;

/// A value, or why the words don't make one.
pub type Parsed<T> = Result<T, String>;

pub const WRONG_COUNT: &str = "wrong number of arguments";

pub trait Syntax {
    type Value;

    /// Whether the value is any number of words rather than exactly one.
    const TAKES_LIST: bool = false;

    /// Whether the value must stay out of logs.
    const IS_SECRET: bool = false;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value>;

    fn show(&self, value: &Self::Value) -> Shown;

    /// The values that it takes, for the manual.
    fn describe(&self) -> String;

    /// Replaces the value, unless the syntax lets the words name only a part of it.
    fn update(&self, value: &mut Self::Value, words: &[&[u8]]) -> Parsed<()> {
        *value = self.parse(words)?;
        Ok(())
    }

    fn takes_list(&self) -> bool {
        Self::TAKES_LIST
    }

    fn is_secret(&self) -> bool {
        Self::IS_SECRET
    }
}

/// A value written out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shown {
    /// For CONFIG GET.
    pub text: Vec<u8>,
    /// For a file. Parsing these gives the same value again.
    pub words: Vec<Vec<u8>>,
}

impl Shown {
    fn word(word: impl Into<Vec<u8>>) -> Self {
        Self::list([word])
    }

    fn list(words: impl IntoIterator<Item: Into<Vec<u8>>>) -> Self {
        let words: Vec<Vec<u8>> = words.into_iter().map(Into::into).collect();
        Self { text: words.join(&b' '), words }
    }
}

fn single<'a>(words: &[&'a [u8]]) -> Parsed<&'a [u8]> {
    match words {
        [word] => Ok(word),
        _ => Err(WRONG_COUNT.into()),
    }
}
