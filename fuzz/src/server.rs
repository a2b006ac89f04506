//! The real engine, with one shard and one client, on the calling thread.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use slotwise_config::Settings;
use slotwise_engine::{
    Connection, Core, Identity, Io, Message, Peer, Shared, Snapshot, SocketId, System,
};
use slotwise_resp::Reply;
use slotwise_store::ShardId;

use crate::replies::count_frames;

/// Small limits keep an input quick, and bring the large encodings within its reach.
const LIMITS: &str = "proto-max-bulk-len,1mb,client-output-buffer-limit,normal 1mb 0 0,\
    hash-max-listpack-entries,8,set-max-listpack-entries,8,set-max-intset-entries,8,\
    zset-max-listpack-entries,8,list-max-listpack-size,4,list-compress-depth,1,\
    stream-node-max-entries,4,maxmemory,64mb,save,";

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let settings = Settings::default().set(LIMITS.split(',').map(str::as_bytes));
    Settings {
        enable_debug_command: slotwise_config::Access::Yes,
        rdbchecksum: false,
        aclfile: Some("users".into()),
        ..settings.expect("the settings are valid").settings
    }
});

#[derive(Default)]
struct Process {
    micros_passed: AtomicU64,
    nanos: AtomicU64,
    inbox: Mutex<Vec<Message>>,
    /// What every path leads to.
    file: Mutex<Vec<u8>>,
    identity: Identity,
}

impl System for Process {
    fn unix_micros(&self) -> i64 {
        1_800_000_000_000_000 + self.micros_passed.load(Relaxed) as i64
    }

    /// Each reading is a millisecond later, so that a library that loops is soon timed out.
    fn nanos(&self) -> u64 {
        self.nanos.fetch_add(1_000_000, Relaxed)
    }

    fn sleep(&self, duration: Duration) {
        self.micros_passed.fetch_add(duration.as_micros() as u64, Relaxed);
    }

    fn send(&self, _: ShardId, message: Message) {
        self.inbox.lock().unwrap().push(message);
    }

    fn write_snapshot(&self, _: Snapshot, _: PathBuf, _: &Settings) {}

    fn open(&self, _: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(Cursor::new(self.file.lock().unwrap().clone())))
    }

    fn replace_file(&self, _: &Path, text: &[u8]) -> io::Result<()> {
        text.clone_into(&mut self.file.lock().unwrap());
        Ok(())
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn shut_down(&self) {}
}

#[derive(Default)]
struct Socket {
    output: Option<Reply>,
    is_closed: bool,
}

impl Io for Socket {
    fn send(&mut self, _: SocketId, output: Reply) {
        self.output = Some(output);
    }

    fn set_reading(&mut self, _: SocketId, _: bool) {}

    fn close(&mut self, _: SocketId) {
        *self = Self { output: None, is_closed: true };
    }

    fn pump(&mut self, _: &mut Core) {}
}

pub struct Server {
    process: Arc<Process>,
    core: Core,
    connection: Connection,
    socket: Socket,
}

impl Server {
    /// DEBUG RELOAD NOSAVE and ACL LOAD would read `file`.
    pub fn new(file: &[u8]) -> Self {
        let settings = SETTINGS.clone();
        let process = Arc::new(Process { file: file.to_vec().into(), ..Process::default() });
        let mut core = Core::new(Shared::new(settings, 1, process.clone()), ShardId::FIRST, 0);
        let connection = core.connect(SocketId(0), Peer { is_local: true, ..Peer::default() });
        Self { process, core, connection, socket: Socket::default() }
    }

    /// The reply, as it is on the wire. A command that would wait times out at once.
    pub fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let (mut request, mut reply) = (Reply::default(), Vec::new());
        request.bulks(words.iter().map(AsRef::as_ref));
        if !self.socket.is_closed {
            self.core.received(self.connection, request.flatten());
            self.settle(&mut reply);
        }
        if !self.socket.is_closed && reply.is_empty() {
            self.core.time_out(self.connection);
            self.settle(&mut reply);
        }
        count_frames(&reply);
        reply
    }

    /// Moves the wall clock, which otherwise stands still.
    pub fn wait(&mut self, duration: Duration) {
        self.process.sleep(duration);
    }

    pub fn call_line(&mut self, line: &str) -> Vec<u8> {
        self.call(&line.split_whitespace().collect::<Vec<_>>())
    }

    fn settle(&mut self, reply: &mut Vec<u8>) {
        loop {
            self.core.tick(&mut self.socket);
            let messages = std::mem::take(&mut *self.process.inbox.lock().unwrap());
            let output = self.socket.output.take();
            if messages.is_empty() && output.is_none() && self.core.next_tick().0 > 0 {
                return;
            }
            messages.into_iter().for_each(|message| self.core.post(message));
            if let Some(mut output) = output {
                reply.extend_from_slice(output.flatten());
                self.core.sent(self.connection, output.len());
                self.core.send_finished(self.connection, output);
            }
        }
    }

    /// Ends the connection, and checks that nothing is stuck or miscounted.
    pub fn finish(mut self) {
        if !self.socket.is_closed {
            self.core.broken(self.connection);
        }
        self.settle(&mut Vec::new());
        assert_eq!(self.core.leftovers(), [""; 0]);
    }
}
