//! FUNCTION: the libraries behind FCALL. Planning reads them, so each change closes the gate.

use slotwise_commands::prelude::*;
use slotwise_rdb::{Cause, payload, write};
use slotwise_resp::glob;
use slotwise_script::{Collision, Library};

use super::host::Run;
use super::script::ON_ANY_SHARD;
use super::{Kind, error_of, is_flush_mode};
use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, declare};

pub(super) const COMMANDS: &[Declaration] = &[
    Command::container("function").docs("7.0.0", "", "Manages libraries of Lua functions."),
    LOAD,
    DELETE,
    FLUSH,
    LIST,
    DUMP,
    RESTORE,
    STATS,
    KILL,
];

const ON_ALL_SHARDS: &[&str] = &["request_policy:all_shards", "response_policy:all_succeeded"];

impl Exec<'_> {
    fn load_library(&mut self, source: &[u8], replace: bool) -> Result<Library> {
        self.with_vm(|exec, vm| vm.load_library(source, replace, &mut Run::new(exec, None)))
            .map_err(error_of)
    }

    /// The name of a library that the caller has sent before: a cluster-aware client sends each
    /// change to every core, and all must answer alike.
    fn repeated_library(&self, source: &[u8]) -> Option<String> {
        let catalog = &self.core.shared.catalog;
        self.caller.is_on_core_port.then(|| catalog.library_with_source(source))?
    }

    /// Adds a library from a snapshot.
    pub fn install_library(&mut self, source: &[u8], replace: bool) -> Result<()> {
        let library = self.load_library(source, replace)?;
        self.core.shared.catalog.install(vec![library], Collision::Replace).map_err(error_of)
    }

    /// Ends a command that has changed the libraries, so that it is journaled and counts towards
    /// save points.
    fn libraries_changed(&mut self) -> Result<()> {
        self.bench.keys.changes.count += 1;
        Ok(())
    }

    pub fn flush_libraries(&mut self) {
        self.core.shared.catalog.flush_libraries();
        self.tidy_all_scripts();
    }
}

const LOAD: Declaration = declare("function|load", -3, Handler::Exclusive(load))
    .flags(WRITE | DENYOOM | NOSCRIPT)
    .tips(ON_ALL_SHARDS)
    .docs("7.0.0", "[REPLACE] function-code", "Adds a library, and gives its name.");

fn load(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let mut replace = false;
    while args.rest().len() > 1 {
        if !args.accept("replace") {
            return Err(Error::concat(&[b"ERR Unknown option given: ", args.bytes()?]));
        }
        replace = true;
    }
    let source = args.bytes()?;
    if !replace && let Some(name) = exec.repeated_library(source) {
        reply.bulk(name);
        return Ok(());
    }
    let library = exec.load_library(source, replace)?;
    reply.bulk(&library.name);
    exec.core.shared.catalog.install(vec![library], Collision::Replace).map_err(error_of)?;
    exec.libraries_changed()
}

const DELETE: Declaration = declare("function|delete", 3, Handler::Exclusive(delete))
    .flags(WRITE | NOSCRIPT)
    .tips(ON_ALL_SHARDS)
    .docs("7.0.0", "library-name", "Removes a library and its functions.");

fn delete(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.ok();
    match exec.core.shared.catalog.delete_library(args.bytes()?) {
        true => exec.libraries_changed(),
        // It may be a repetition, as in `repeated_library`.
        false if exec.caller.is_on_core_port => Ok(()),
        false => Err(Error::new("ERR Library not found")),
    }
}

const FLUSH: Declaration = declare("function|flush", -2, Handler::Exclusive(flush))
    .flags(WRITE | NOSCRIPT)
    .tips(ON_ALL_SHARDS)
    .docs("7.0.0", "[ASYNC | SYNC]", "Removes all libraries.");

fn flush(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if args.rest().len() > 1 {
        return Err(Error::BadSubcommand);
    }
    if !is_flush_mode(args) {
        return Err(Error::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    exec.flush_libraries();
    reply.ok();
    exec.libraries_changed()
}

const LIST: Declaration = declare("function|list", -2, Handler::Local(list))
    .flags(NOSCRIPT)
    .tips(&["nondeterministic_output_order"])
    .docs(
        "7.0.0",
        "[LIBRARYNAME library-name-pattern] [WITHCODE]",
        "Lists libraries and their functions.",
    );

fn list(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (mut pattern, mut with_code) = (None, false);
    while let Some(given) = args.peek() {
        if !with_code && args.accept("withcode") {
            with_code = true;
        } else if pattern.is_none() && args.accept("libraryname") {
            let missing = |_| Error::new("ERR library name argument was not given");
            pattern = Some(args.bytes().map_err(missing)?);
        } else {
            return Err(Error::concat(&[b"ERR Unknown argument ", given]));
        }
    }
    let (start, mut count) = (reply.mark(), 0);
    local.core.shared.catalog.for_each_library(|library| {
        if pattern
            .is_none_or(|pattern| glob::matches_ignoring_case(pattern, library.name.as_bytes()))
        {
            describe(library, with_code, reply);
            count += 1;
        }
    });
    reply.insert(start, |reply| reply.array(count));
    Ok(())
}

fn describe(library: &Library, with_code: bool, reply: &mut Reply) {
    reply.map(3 + usize::from(with_code));
    for word in ["library_name", &library.name, "engine", "LUA", "functions"] {
        reply.bulk(word);
    }
    reply.array(library.functions().len());
    for function in library.functions() {
        reply.map(3);
        for word in ["name", &function.name, "description"] {
            reply.bulk(word);
        }
        reply.bulk_or_null(function.description.as_ref());
        reply.bulk("flags");
        reply.set(function.flags.names().count());
        function.flags.names().for_each(|flag| reply.simple(flag));
    }
    if with_code {
        reply.bulk("library_code");
        reply.bulk(library.source());
    }
}

const DUMP: Declaration = declare("function|dump", 2, Handler::Local(dump)).flags(NOSCRIPT).docs(
    "7.0.0",
    "",
    "Gives all libraries as a payload for FUNCTION RESTORE.",
);

fn dump(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let mut records = Vec::new();
    local.core.shared.catalog.for_each_library(|it| write::function(&mut records, it.source()));
    reply.bulk(payload::seal(records));
    Ok(())
}

const RESTORE: Declaration = declare("function|restore", -3, Handler::Exclusive(restore))
    .flags(WRITE | DENYOOM | NOSCRIPT)
    .tips(ON_ALL_SHARDS)
    .docs(
        "7.0.0",
        "serialized-value [FLUSH | APPEND | REPLACE]",
        "Adds the libraries of a FUNCTION DUMP.",
    );

fn restore(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if args.rest().len() > 2 {
        return Err(Error::BadSubcommand);
    }
    let payload = args.bytes()?;
    let collision = match args.keyword().as_ref().map(|word| word.as_str()) {
        None | Some("APPEND") => Collision::Refuse,
        Some("REPLACE") => Collision::Replace,
        Some("FLUSH") => Collision::Flush,
        Some(_) => {
            return Err(Error::new(
                "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    let sources = payload::libraries(payload)
        .ok_or(Error::new("ERR DUMP payload version or checksum are wrong"))?;
    let mut libraries = Vec::new();
    for source in sources {
        let source = source.map_err(|cause| match cause {
            Cause::Unsupported(_) => "ERR Pre-GA function format not supported",
            Cause::UnknownType(_) => "ERR given type is not a function",
            _ => "ERR Failed loading library payload",
        });
        libraries.push(exec.load_library(&source.map_err(Error::new)?, true)?);
    }
    reply.ok();
    let is_repeated = |library: &Library| exec.repeated_library(library.source()).is_some();
    if collision == Collision::Refuse && !libraries.is_empty() && libraries.iter().all(is_repeated)
    {
        return Ok(());
    }
    exec.core.shared.catalog.install(libraries, collision).map_err(error_of)?;
    exec.libraries_changed()
}

const STATS: Declaration = declare("function|stats", 2, Handler::Local(stats))
    .flags(NOSCRIPT | ALLOW_BUSY)
    .tips(&["nondeterministic_output", "request_policy:all_shards", "response_policy:special"])
    .docs("7.0.0", "", "Shows the busy function, if any, and how many are loaded.");

fn stats(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let shared = &local.core.shared;
    reply.map(2);
    reply.bulk("running_script");
    shared.busy_scripts.describe_function(shared.system.nanos(), reply)?;
    reply.bulk("engines");
    reply.map(1);
    reply.bulk("LUA");
    reply.map(2);
    let usage = shared.catalog.usage();
    for (name, count) in
        [("libraries_count", usage.libraries), ("functions_count", usage.functions)]
    {
        reply.bulk(name);
        reply.count(count);
    }
    Ok(())
}

const KILL: Declaration = declare("function|kill", 2, Handler::Local(kill))
    .flags(NOSCRIPT | ALLOW_BUSY)
    .tips(ON_ANY_SHARD)
    .docs("7.0.0", "", "Ends a busy function that has not written.");

fn kill(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.core.shared.busy_scripts.kill(Kind::Function).map(|()| reply.ok())
}
