//! Scripts and the libraries that are written here, on one Lua state that all inputs share.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use slotwise_resp::{Arguments, Argv, Protocol, Reply};
use slotwise_script::{
    BadCommand, Catalog, Collision, Directory, Failure, Host, Invocation, LogLevel, Propagation,
    Runnable, Sha, Vm,
};

use crate::lines;
use crate::replies::count_frames;
use crate::requests::is_left_out;
use crate::server::Server;

const MEMORY_LIMIT: usize = 1 << 20;
/// How many ticks and commands one input may use.
const STEPS: usize = 20;

/// Each gives the arguments to a library that is written here.
pub const LIBRARY_CALLS: [&str; 7] = [
    "local v = cjson.decode(ARGV[1]) return {cjson.encode(v), cmsgpack.pack(v)}",
    "local v = {cmsgpack.unpack(ARGV[1])} return {cmsgpack.pack(unpack(v)), cjson.encode(v), v}",
    "return {cmsgpack.unpack_limit(ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]))}",
    "return {struct.size(ARGV[1]), struct.pack(unpack(ARGV))}",
    "return {struct.unpack(ARGV[1], ARGV[2], tonumber(ARGV[3]))}",
    "return {bit.tohex(ARGV[1], ARGV[2]), bit.rol(ARGV[1], ARGV[2]), bit.arshift(ARGV[1], ARGV[2])}",
    "return cjson.encode(ARGV)",
];

thread_local! {
    static LUA: RefCell<(Arc<Catalog>, Vm)> = {
        let catalog = Arc::new(Catalog::new(|operands| operands.len() > 1));
        let mut vm = Vm::new(catalog.clone());
        vm.memory_limit = MEMORY_LIMIT;
        RefCell::new((catalog, vm))
    };
}

/// Passes a script's commands to a server, which is made for the first of them.
#[derive(Default)]
struct Relay {
    server: Option<Server>,
    steps: usize,
}

impl Host for Relay {
    fn call(&mut self, command: Argv<'_>, reply: &mut Reply) {
        let words: Vec<_> = command.iter().map(<[u8]>::to_vec).collect();
        if self.tick().is_err() || is_left_out(&words) {
            return reply.error("ERR not here");
        }
        let server = self.server.get_or_insert_with(|| Server::new(b""));
        server.call_line(if reply.is_resp3() { "HELLO 3" } else { "HELLO 2" });
        match server.call(&words) {
            // The engine lets no script subscribe or hang up.
            answer if count_frames(&answer) != 1 || answer[0] == b'>' => reply.null(),
            answer => reply.raw(&answer),
        }
    }

    fn permits(&mut self, command: Argv<'_>) -> Result<bool, BadCommand> {
        if command.len() > 1 { Ok(true) } else { Err(BadCommand::WrongArity) }
    }

    fn set_propagation(&mut self, _: Propagation) {}

    fn log(&mut self, _: LogLevel, _: &[u8]) {}

    fn clock(&mut self) -> Duration {
        Duration::ZERO
    }

    fn tick(&mut self) -> Result<(), &'static str> {
        self.steps += 1;
        if self.steps > STEPS { Err("it takes too long") } else { Ok(()) }
    }
}

/// The first byte chooses one of [`LIBRARY_CALLS`], and the lines after it are the arguments.
/// After any other byte, the rest is a script or a library of functions to analyse and run.
pub fn run(input: &[u8]) {
    let Some((&choice, rest)) = input.split_first() else { return };
    let (source, arguments) = match LIBRARY_CALLS.get(usize::from(choice)) {
        Some(call) => (call.as_bytes(), rest),
        None => (rest, &b"k\n1"[..]),
    };
    let _refusal = LUA.with_borrow_mut(|(catalog, vm)| -> Result<(), Failure> {
        let mut host = Relay::default();
        let mut directory = Directory::new(catalog.clone());
        if let Ok(library) = vm.load_library(source, true, &mut host) {
            let names: Vec<_> = library.functions().map(|it| it.name.clone()).collect();
            catalog.install(vec![library], Collision::Flush)?;
            for name in names {
                let function = vm.function(name.as_bytes()).expect("it is installed");
                call(vm, &function, arguments, &mut host);
            }
        } else {
            let script = vm.source(source)?;
            call(vm, &script, arguments, &mut host);
            directory.script(&Sha::of(source));
        }
        Ok(())
    });
}

/// A run gives one well-formed reply, or fails and writes nothing.
fn call(vm: &mut Vm, runnable: &Runnable, text: &[u8], host: &mut Relay) {
    let mut arguments = Arguments::default();
    lines(text).for_each(|line| arguments.push(line));
    let (arguments, mut reply) = (arguments.all(), Reply::default());
    reply.protocol = if host.steps.is_multiple_of(2) { Protocol::Resp3 } else { Protocol::Resp2 };
    reply.set_budget(MEMORY_LIMIT);
    let invocation = Invocation { keys: arguments.slice(0..1), arguments, host };
    let outcome = vm.run(runnable, invocation, &mut reply);
    if !reply.is_over_budget() {
        assert_eq!(count_frames(reply.flatten()), usize::from(outcome.is_ok()));
    }
}
