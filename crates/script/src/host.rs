//! What a running script needs from the server.

use std::time::Duration;

use slotwise_resp::{Argv, Reply};

/// How long a host lets the source of a library run.
pub const MAX_LOAD_TIME: Duration = Duration::from_millis(500);

/// The server, as one run of a script sees it.
pub trait Host {
    /// Runs one command, and writes its reply or its refusal in the protocol of `reply`.
    fn call(&mut self, command: Argv<'_>, reply: &mut Reply);

    /// Whether the caller may run this command.
    fn permits(&mut self, command: Argv<'_>) -> Result<bool, BadCommand>;

    /// Chooses where the writes from here on are sent.
    fn set_propagation(&mut self, propagation: Propagation);

    fn log(&mut self, level: LogLevel, message: &[u8]);

    /// The time since some fixed moment, for `os.clock`.
    fn clock(&mut self) -> Duration;

    /// Called every few thousand instructions. An error ends the script, with that text.
    fn tick(&mut self) -> Result<(), &'static str>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadCommand {
    Unknown,
    WrongArity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Verbose,
    Notice,
    Warning,
}

bitflags::bitflags! {
    /// The argument of `redis.set_repl`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Propagation: u32 {
        const AOF = 1;
        const REPLICAS = 2;
    }
}

/// An error to reply with, in place of a script's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Starts with its code, as in `ERR syntax error`.
    pub message: Vec<u8>,
    /// Whether this passes on the error of a command, which the statistics have counted already.
    pub from_command: bool,
}

impl Failure {
    /// An `ERR` made of these parts.
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        Self { message: [b"ERR ", &parts.concat()[..]].concat(), from_command: false }
    }

    pub(crate) fn new(text: &str) -> Self {
        Self::of(&[text.as_bytes()])
    }
}
