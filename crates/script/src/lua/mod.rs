//! A safe interface to Lua 5.1, on mlua's raw bindings.
//!
//! Lua reports errors with `longjmp`, which must not cross a Rust frame that owns anything. So
//! nothing throws while Rust code runs: every table access here is raw, the allocator refuses
//! memory only to Lua's own code, scripts cannot make finalizers, and Lua is called only under
//! protection. A Rust function returns its [`Error`], and a trampoline throws it afterwards.

mod arguments;
mod brackets;
mod stack;
mod state;

pub(crate) use stack::Lua;
pub(crate) use state::State;

/// A position on the stack: from 1 at the bottom, or from -1 at the top.
pub(crate) type Index = i32;
pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A function for Lua to call. It returns how many values from the top are its results.
pub(crate) type Native = fn(&mut Lua<'_>) -> Result<usize>;

/// Runs before one of Lua's own functions. What it pushes replaces the first arguments.
pub(crate) type Guard = fn(&mut Lua<'_>) -> Result<()>;

pub(crate) const OUT_OF_MEMORY: &str = "not enough memory: the script is over lua-memory-limit";

#[derive(Debug)]
pub(crate) enum Error {
    /// A text, to follow the position of the caller.
    Located(Vec<u8>),
    /// A text on its own.
    Bare(&'static str),
    /// What is wrong with the argument at this position.
    Argument(Index, String),
    /// The value on top of the stack.
    Thrown,
    Memory,
}

impl Error {
    pub fn new(message: impl Into<Vec<u8>>) -> Self {
        Self::Located(message.into())
    }

    pub fn argument(index: Index, problem: impl Into<String>) -> Self {
        Self::Argument(index, problem.into())
    }
}

/// A view of a value on the stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    /// An argument that was not given.
    Absent,
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    Thread,
    /// `cjson.null`, the only userdata that a script can hold.
    Null,
}

impl Value<'_> {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Absent => "no value",
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Thread => "thread",
            Self::Null => "userdata",
        }
    }

    pub fn is_nil(self) -> bool {
        matches!(self, Self::Absent | Self::Nil)
    }

    pub fn is_true(self) -> bool {
        !self.is_nil() && self != Self::Boolean(false)
    }
}

/// What a script's number becomes as an integer in Redis on x86-64, where the cast gives the
/// lowest integer for anything out of range.
pub(crate) fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

/// The part of `text` that C would see.
pub(crate) fn until_nul(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}
