//! The `redis` table.

use slotwise_resp::{Arguments, Protocol, format_double};

use crate::convert::{push_error, push_reply, throw};
use crate::lua::{Error, Lua, Result, Value, truncate};
use crate::{BadCommand, LogLevel, Propagation, Sha, session};

/// The version of Redis whose scripting this matches.
const VERSION: (&str, u32) = ("8.8.0", 0x08_08_00);
/// How much of the command and reply buffers is kept between calls.
const KEPT_BYTES: usize = 64 * 1024;

/// Pushes the part of the table that a library can use while it loads.
pub(crate) fn push_basic(lua: &mut Lua<'_>) {
    lua.push_table(0, 0);
    lua.define(&[("log", log)]);
    lua.define_strings(&[("REDIS_VERSION", VERSION.0)]);
    lua.define_numbers(&[
        ("REDIS_VERSION_NUM", VERSION.1),
        ("LOG_DEBUG", LogLevel::Debug as u32),
        ("LOG_VERBOSE", LogLevel::Verbose as u32),
        ("LOG_NOTICE", LogLevel::Notice as u32),
        ("LOG_WARNING", LogLevel::Warning as u32),
    ]);
}

/// Pushes the table that running scripts and functions see.
pub(crate) fn push_full(lua: &mut Lua<'_>) {
    push_basic(lua);
    lua.define(&[
        ("call", |lua| call(lua, true)),
        ("pcall", |lua| call(lua, false)),
        ("acl_check_cmd", acl_check_cmd),
        ("error_reply", error_reply),
        ("status_reply", status_reply),
        ("set_repl", set_repl),
        ("setresp", setresp),
        ("sha1hex", sha1hex),
    ]);
    lua.define_numbers(&[
        ("REPL_NONE", Propagation::empty().bits()),
        ("REPL_AOF", Propagation::AOF.bits()),
        ("REPL_REPLICA", Propagation::REPLICAS.bits()),
        ("REPL_SLAVE", Propagation::REPLICAS.bits()),
        ("REPL_ALL", Propagation::all().bits()),
    ]);
}

/// Adds what only EVAL has. Writes are always replicated as commands, and the other two do
/// nothing outside a debugger.
pub(crate) fn define_eval_extras(lua: &mut Lua<'_>) {
    lua.define(&[
        ("replicate_commands", |lua| lua.return_boolean(true)),
        ("breakpoint", |lua| lua.return_boolean(false)),
        ("debug", |_| Ok(0)),
    ]);
}

/// Copies the arguments into `command`. Fails with `Thrown` if they do not make one.
fn read_command(lua: &mut Lua<'_>, command: &mut Arguments) -> Result<()> {
    command.clear(KEPT_BYTES);
    if lua.argument_count() == 0 {
        return Err(throw(lua, "Please specify at least one argument for this redis lib call"));
    }
    let mut size = 0;
    for index in 1..=lua.argument_count() {
        match lua.argument(index) {
            Value::String(text) => {
                // One long string can be passed thousands of times.
                size += text.len();
                lua.check_memory(size)?;
                command.push(text);
            }
            Value::Number(number)
                if number.abs() <= 2f64.powi(62) && number == number as i64 as f64 =>
            {
                command.push(itoa::Buffer::new().format(number as i64).as_bytes());
            }
            Value::Number(number) => command.push(&format_double(number)),
            _ => {
                let problem = "Lua redis lib command arguments must be strings or integers";
                return Err(throw(lua, problem));
            }
        }
    }
    Ok(())
}

fn call(lua: &mut Lua<'_>, raise: bool) -> Result<usize> {
    session::check_alive(lua)?;
    let session = lua.session();
    let (mut command, mut reply) = (session.command.borrow_mut(), session.reply.borrow_mut());
    match read_command(lua, &mut command) {
        Err(Error::Thrown) if !raise => return Ok(1),
        other => other?,
    }
    reply.protocol = session.protocol.get();
    reply.set_budget(lua.spare_memory());
    lua.with_host(|host| host.call(command.all(), &mut reply));
    command.clear(KEPT_BYTES);
    let result = if reply.is_over_budget() {
        Err(Error::Memory)
    } else {
        let mut encoded = reply.flatten();
        let failed = raise && encoded.starts_with(b"-");
        push_reply(lua, &mut encoded).and(if failed { Err(Error::Thrown) } else { Ok(1) })
    };
    reply.clear(KEPT_BYTES);
    result
}

fn acl_check_cmd(lua: &mut Lua<'_>) -> Result<usize> {
    let mut command = lua.session().command.borrow_mut();
    read_command(lua, &mut command)?;
    match lua.with_host(|host| host.permits(command.all())).unwrap_or(Ok(false)) {
        Ok(permitted) => lua.return_boolean(permitted),
        Err(BadCommand::Unknown) => {
            Err(throw(lua, "Invalid command passed to redis.acl_check_cmd()"))
        }
        Err(BadCommand::WrongArity) => {
            Err(throw(lua, "Wrong number of args for redis.acl_check_cmd()"))
        }
    }
}

/// Calls `push` with the one argument, which must be a string.
fn reply_table(lua: &mut Lua<'_>, push: fn(&mut Lua<'_>, &[u8])) -> Result<usize> {
    match (lua.argument(1), lua.argument_count()) {
        (Value::String(text), 1) => push(lua, text),
        _ => push_error(lua, b"ERR wrong number or type of arguments"),
    }
    Ok(1)
}

fn error_reply(lua: &mut Lua<'_>) -> Result<usize> {
    reply_table(lua, |lua, text| push_error(lua, text.strip_prefix(b"-").unwrap_or(text)))
}

fn status_reply(lua: &mut Lua<'_>) -> Result<usize> {
    reply_table(lua, |lua, _| {
        lua.push_copy(1);
        lua.wrap_in("ok");
    })
}

/// The one argument of `redis.<name>` as an integer, or 0 if it is no number.
fn sole_integer(lua: &mut Lua<'_>, name: &str) -> Result<i64> {
    if lua.argument_count() != 1 {
        return Err(throw(lua, &format!("redis.{name}() requires one argument.")));
    }
    Ok(lua.argument_number(1).map_or(0, truncate))
}

fn set_repl(lua: &mut Lua<'_>) -> Result<usize> {
    let bits = u32::try_from(sole_integer(lua, "set_repl")?).ok();
    let Some(propagation) = bits.and_then(Propagation::from_bits) else {
        let problem =
            "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.";
        return Err(throw(lua, problem));
    };
    lua.with_host(|host| host.set_propagation(propagation));
    Ok(0)
}

fn setresp(lua: &mut Lua<'_>) -> Result<usize> {
    let protocol = match sole_integer(lua, "setresp")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(throw(lua, "RESP version must be 2 or 3.")),
    };
    lua.session().protocol.set(protocol);
    Ok(0)
}

fn sha1hex(lua: &mut Lua<'_>) -> Result<usize> {
    if lua.argument_count() != 1 {
        return Err(throw(lua, "wrong number of arguments"));
    }
    let digest = Sha::of(lua.argument_text(1).unwrap_or_default());
    lua.return_string(digest.as_bytes())
}

fn log(lua: &mut Lua<'_>) -> Result<usize> {
    if lua.argument_count() < 2 {
        return Err(throw(lua, "redis.log() requires two arguments or more."));
    }
    let level = match lua.argument_number(1).map(truncate) {
        Some(0) => LogLevel::Debug,
        Some(1) => LogLevel::Verbose,
        Some(2) => LogLevel::Notice,
        Some(3) => LogLevel::Warning,
        Some(_) => return Err(throw(lua, "Invalid log level.")),
        None => return Err(throw(lua, "First argument must be a number (log level).")),
    };
    let words: Vec<_> = (2..=lua.argument_count()).filter_map(|at| lua.argument_text(at)).collect();
    lua.check_memory(words.iter().map(|word| word.len()).sum())?;
    if !lua.session().silent.get() {
        lua.with_host(|host| host.log(level, &words.join(&b' ')));
    }
    Ok(0)
}
