//! A core with a host that knows ECHO, and counts what it is asked.

use std::sync::Arc;
use std::time::Duration;

use slotwise_resp::{Arguments, Argv, Reply};
use slotwise_script::{
    BadCommand, Catalog, Collision, Failure, Host, Invocation, LogLevel, Operand, Propagation,
    Runnable, STACK_SIZE, Vm,
};

#[derive(Default)]
pub struct Server {
    pub calls: usize,
    pub ticks: usize,
    pub kill_at_tick: Option<usize>,
    pub log: Vec<Vec<u8>>,
}

impl Host for Server {
    fn call(&mut self, command: Argv<'_>, reply: &mut Reply) {
        self.calls += 1;
        reply.bulk_or_null(command.get(1));
    }

    fn permits(&mut self, _: Argv<'_>) -> Result<bool, BadCommand> {
        Ok(true)
    }

    fn set_propagation(&mut self, _: Propagation) {}

    fn log(&mut self, _: LogLevel, message: &[u8]) {
        self.log.push(message.into());
    }

    fn clock(&mut self) -> Duration {
        Duration::ZERO
    }

    fn tick(&mut self) -> Result<(), &'static str> {
        self.ticks += 1;
        if self.kill_at_tick == Some(self.ticks) { Err("killed") } else { Ok(()) }
    }
}

/// Every command has its key first, and DEL has nothing else.
fn rules(operands: &[Operand<'_>]) -> bool {
    match operands {
        [Operand::Literal(b"del"), keys @ ..] => {
            keys.iter().all(|key| matches!(key, Operand::Key | Operand::Keys))
        }
        _ => matches!(operands, [Operand::Literal(_), Operand::Key, ..]),
    }
}

pub struct Core {
    pub catalog: Arc<Catalog>,
    pub vm: Vm,
    pub server: Server,
}

impl Core {
    pub fn new() -> Self {
        Self::sharing(&Arc::new(Catalog::new(rules)))
    }

    pub fn sharing(catalog: &Arc<Catalog>) -> Self {
        let mut vm = Vm::new(catalog.clone());
        vm.memory_limit = 64 << 20;
        Self { catalog: catalog.clone(), vm, server: Server::default() }
    }

    /// The encoded reply, with spaces for its line breaks.
    fn run(&mut self, found: Result<Runnable, Failure>, arguments: &[&[u8]]) -> String {
        let arguments: Arguments = arguments.iter().collect();
        let mut reply = Reply::default();
        let (keys, arguments) = (arguments.argv(0..0), arguments.all());
        let invocation = Invocation { keys, arguments, host: &mut self.server };
        if let Err(failure) = found.and_then(|found| self.vm.run(&found, invocation, &mut reply)) {
            reply.error(failure.message);
        }
        String::from_utf8_lossy(reply.flatten()).replace("\r\n", " ").trim_end().into()
    }

    pub fn eval(&mut self, source: &str) -> String {
        self.eval_with(source, &[])
    }

    pub fn eval_with(&mut self, source: &str, arguments: &[&[u8]]) -> String {
        let found = self.vm.source(source.as_bytes());
        self.run(found, arguments)
    }

    #[track_caller]
    pub fn assert_fails(&mut self, source: &str, text: &str) {
        let reply = self.eval(source);
        assert!(reply.starts_with('-') && reply.contains(text), "{source:.200} gave {reply:.200}");
        assert_eq!(self.eval("return 1"), ":1");
    }

    /// Installs `code` as the library `lib`.
    pub fn load(&mut self, code: &str) {
        self.load_as("lib", code);
    }

    pub fn load_as(&mut self, name: &str, code: &str) {
        let source = format!("#!lua name={name}\n{code}");
        let library = self.vm.load_library(source.as_bytes(), true, &mut self.server).unwrap();
        self.catalog.install(vec![library], Collision::Replace).unwrap();
    }

    pub fn fcall(&mut self, name: &str) -> String {
        let found = self.vm.function(name.as_bytes()).unwrap();
        self.run(Ok(found), &[])
    }
}

/// Runs a test with the stack that a core has.
pub fn on_a_core(test: fn(&mut Core)) {
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
    thread.spawn(move || test(&mut Core::new())).unwrap().join().unwrap();
}
