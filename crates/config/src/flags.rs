//! The command line: `slotwise [file] [--name value ...]`, as redis-server takes it.
//!
//! A setting takes any number of words, which may start with dashes (`--bind ::1 -127.0.0.1`,
//! `--requirepass --x`). clap can't tell where such a list ends, so the settings are lifted out
//! first, and clap gets the rest.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, value_parser};
use slotwise_resp::split_args;

use crate::line::Directive;
use crate::manual;

const UNBALANCED: &str = "a flag has unbalanced quotes\n";
const CHECK_DATA: &str = "check-data";
const CHECK_CONFIG: &str = "check-config";

/// What the command line asks for. `load` turns it into settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Invocation {
    /// The settings file, which CONFIG REWRITE writes to.
    pub file: Option<PathBuf>,
    /// Saved data to examine, instead of serving.
    pub check_data: Option<PathBuf>,
    /// Whether only to say if the settings are valid.
    pub checks_settings: bool,
    pub(crate) reads_stdin: bool,
    pub(crate) flags: Vec<Directive>,
}

impl Invocation {
    /// Parses the arguments, of which the first is the program's name. `--help` and `--version`
    /// come back as errors, whose `exit` prints them.
    pub fn parse(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Self, clap::Error> {
        let command = command();
        let is_own = |arg: &[u8]| {
            let mut longs = command.get_arguments().filter_map(Arg::get_long);
            let name =
                arg.strip_prefix(b"--").and_then(|rest| rest.split(|byte| *byte == b'=').next());
            longs.any(|long| name == Some(long.as_bytes()))
        };
        let mut invocation = Self::default();
        let mut args = args.into_iter().map(Into::into).peekable();
        let mut rest: Vec<OsString> = args.next().into_iter().collect();
        while let Some(arg) = args.next() {
            let bytes = arg.as_bytes();
            let is_last = args.peek().is_none();
            let open = invocation.flags.last_mut();
            match (bytes, open) {
                (_, Some(flag)) if awaits_value(flag, bytes) => flag.words.push(bytes.into()),
                (b"-", open) if open.is_none() || is_last => invocation.reads_stdin = true,
                ([b'-', b'-', flag @ ..], _)
                    if [CHECK_DATA, CHECK_CONFIG].map(str::as_bytes).contains(&flag) =>
                {
                    rest.extend([arg].into_iter().chain(args.next()));
                }
                ([b'-', b'-', flag @ ..], _) if !is_own(bytes) => {
                    let unbalanced = || clap::Error::raw(ErrorKind::InvalidValue, UNBALANCED);
                    invocation.flags.push(read(flag).ok_or_else(unbalanced)?);
                }
                (_, Some(flag)) if !is_own(bytes) => flag.words.push(bytes.into()),
                _ => rest.push(arg),
            }
        }
        for flag in &mut invocation.flags {
            if flag.is("save") && flag.words.is_empty() {
                flag.words.push(Vec::new());
            }
        }
        let mut matches = command.try_get_matches_from(rest)?;
        invocation.checks_settings = matches.contains_id(CHECK_CONFIG);
        invocation.file = matches.remove_one("FILE").or(matches.remove_one(CHECK_CONFIG));
        invocation.check_data = matches.remove_one(CHECK_DATA);
        Ok(invocation)
    }
}

/// The word after a name is its value even if it looks like a flag. Only `--save` may stand bare.
fn awaits_value(flag: &Directive, next: &[u8]) -> bool {
    flag.words.is_empty() && !(flag.is("save") && next.starts_with(b"--"))
}

/// Reads `name`, `name=value`, or `name value` in one argument.
fn read(flag: &[u8]) -> Option<Directive> {
    let end = flag.iter().position(|byte| b"= ".contains(byte)).unwrap_or(flag.len());
    let (name, rest) = flag.split_at(end);
    let words = match rest {
        [b'=', value @ ..] => vec![value.into()],
        _ => split_args(rest)?,
    };
    Some(Directive { name: name.into(), words })
}

fn command() -> Command {
    let file = Arg::new("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("A settings file in redis.conf syntax; - reads standard input");
    let check = Arg::new(CHECK_DATA)
        .long(CHECK_DATA)
        .value_name("PATH")
        .value_parser(value_parser!(PathBuf))
        .help("Report on an RDB file or an AOF, and on whether it can be loaded; serve nothing");
    let check_config = Arg::new(CHECK_CONFIG)
        .long(CHECK_CONFIG)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .conflicts_with_all(["FILE", CHECK_DATA])
        .help("Say whether a settings file, and the files that it names, are valid; serve nothing");
    let help = Arg::new("help").short('h').long("help").action(ArgAction::Help);
    let version = Arg::new("version").short('v').long("version").action(ArgAction::Version);
    Command::new("slotwise")
        .version(env!("CARGO_PKG_VERSION"))
        .about("A Redis-compatible cache server that uses every core")
        .override_usage(
            "slotwise [FILE] [--SETTING VALUE ...] [--check-data PATH]\n       \
             slotwise --check-config FILE [--SETTING VALUE ...]",
        )
        .disable_help_flag(true)
        .disable_version_flag(true)
        .args([file, check, check_config])
        .args([help.help("Print this help"), version.help("Print the version")])
        .after_help(manual::help())
}
