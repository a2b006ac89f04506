//! The scheduler. At each step one core takes a turn or one client acts, as the seed decides.
//!
//! It takes every liberty that `System` and `Io` allow. A core gets a turn only when the runtime
//! would wake it, so a forgotten wake-up leaves a client without its reply. Between two commands a
//! core may be interrupted by steps of the others, while it has shards out of their docks.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use slotwise_config::Settings;
use slotwise_engine::{Core, Io, Message, SocketId, System};
use slotwise_resp::Reply;
use slotwise_testkit::Value;

use crate::aof::Thread;
use crate::client::{Client, Event, Exit, Record, Script};
use crate::host::{Host, INTERRUPTER, MILLISECOND, Moment, Place, local_peer, moment_of};

/// A run is over when nothing will happen for this long.
const HORIZON: Moment = 2000 * MILLISECOND;
/// More steps than this mean that the engine goes round in circles.
const MAX_STEPS: usize = 500_000;
/// So many clients are at work at once. Later ones take over the numbers of closed connections.
const SEATS: usize = 6;

pub struct History {
    pub clients: Vec<Record>,
    pub order: Vec<Place>,
}

#[derive(Clone, Copy)]
enum Action {
    // Of a core.
    Turn(usize),
    Connect(usize),
    // Of a client.
    Write(usize),
    Read(usize),
    Leave(usize),
    // Of the disk.
    Store,
    Keep,
}

pub struct World {
    host: Arc<Host>,
    /// A core is borrowed while it runs.
    cores: Vec<RefCell<Core>>,
    clients: RefCell<Vec<Client>>,
    connected: Cell<usize>,
    /// Present if the server has an AOF.
    keeper: OnceCell<Thread>,
    /// The client that comes once a script is busy.
    rescuer: Cell<Option<Script>>,
    steps: Cell<usize>,
    rng: RefCell<Rng>,
    /// The most time that a step takes.
    pace: Moment,
    /// The chance of an interruption at each command.
    jitter: f32,
    /// How likely each core is to get a turn.
    speeds: RefCell<Vec<usize>>,
}

impl World {
    pub fn new(seed: u64) -> Rc<Self> {
        Self::with(Settings::default(), seed)
    }

    pub fn with(settings: Settings, seed: u64) -> Rc<Self> {
        let mut rng = Rng::with_seed(seed);
        let shards = [1, 2, 2, 3, 4, 4, 4, 7][rng.usize(..8)];
        let (host, cores) = Host::start(settings, shards, seed);
        let world = Rc::new(Self {
            host,
            cores: cores.into_iter().map(RefCell::new).collect(),
            clients: RefCell::default(),
            connected: Cell::new(0),
            keeper: OnceCell::new(),
            rescuer: Cell::new(None),
            steps: Cell::new(0),
            pace: [4, 30, 200][rng.usize(..3)],
            jitter: [0.0, 0.05, 0.3][rng.usize(..3)],
            speeds: RefCell::new(vec![4; shards]),
            rng: RefCell::new(rng),
        });
        INTERRUPTER.set(Rc::downgrade(&world));
        world
    }

    pub fn attach(&self, keeper: Thread) {
        self.keeper.get_or_init(|| keeper);
    }

    fn keeper_due(&self) -> Moment {
        self.keeper.get().map_or(Moment::MAX, |keeper| keeper.due(&self.host))
    }

    pub fn host(&self) -> &Arc<Host> {
        &self.host
    }

    pub fn rng(&self) -> RefMut<'_, Rng> {
        self.rng.borrow_mut()
    }

    /// The CLIENT ID of the next client to be added.
    pub fn next_id(&self) -> usize {
        self.clients.borrow().len() + 1
    }

    /// Adds a client as soon as a script has run past `busy-reply-threshold`.
    pub fn when_busy(&self, script: Script) {
        self.rescuer.set(Some(script));
    }

    /// Adds clients, runs until nothing more happens, and gives their records.
    pub fn run(&self, scripts: impl IntoIterator<Item = Script>) -> Vec<Record> {
        let added = self.add(scripts);
        self.settle();
        self.clients.borrow()[added].iter().map(|client| client.record.clone()).collect()
    }

    /// The replies to commands that a new client sends while the others are quiet.
    pub fn ask(&self, lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<Value> {
        let Record { script, heard, .. } = self.run([lines.into_iter().collect()]).remove(0);
        assert_eq!(heard.replies.len(), script.commands.len(), "a reply is missing");
        heard.replies.into_iter().map(|(_, reply)| reply).collect()
    }

    /// Has every client leave, and checks that nothing of them stays in the engine.
    pub fn finish(self: Rc<Self>) -> History {
        self.clients.borrow_mut().iter_mut().for_each(|client| client.leave(self.host.moment()));
        self.settle();
        for (index, core) in self.cores.iter().enumerate() {
            assert_eq!(core.borrow().leftovers(), [""; 0], "left over on core {index}");
        }
        let clients = self.clients.take().into_iter().map(|client| client.record).collect();
        History { clients, order: std::mem::take(&mut self.host.order.lock()) }
    }

    fn add(&self, scripts: impl IntoIterator<Item = Script>) -> Range<usize> {
        let first = self.clients.borrow().len();
        for script in scripts {
            let core = self.rng().usize(..self.cores.len());
            let depth = [1, 1, 2, 5, 1000][self.rng().usize(..5)];
            self.clients.borrow_mut().push(Client::new(script, core, depth));
        }
        first..self.clients.borrow().len()
    }

    fn settle(&self) {
        loop {
            while self.step() {}
            let clients = self.clients.borrow();
            let ticks = self.cores.iter().map(|core| moment_of(core.borrow().next_tick()));
            let ticks = ticks.chain([self.keeper_due()]);
            let due = ticks.chain(clients.iter().filter_map(|client| client.leaves_at)).min();
            drop(clients);
            let due = due.filter(|due| *due < self.host.unix_micros() + HORIZON);
            match (due, self.core_of_next()) {
                (Some(due), _) => self.host.advance_to(due),
                // Those in the seats are blocked, perhaps until a later client comes.
                (None, Some(core)) => self.act(Action::Connect(core)),
                (None, None) => return,
            }
        }
    }

    /// Lets the others go on for a while, in the middle of what the running cores are doing.
    pub fn interrupt(&self) {
        self.host.moment();
        let steps = self.rng().usize(1..12);
        if self.rng().f32() < self.jitter {
            (0..steps).for_each(|_| _ = self.step());
        }
    }

    /// Returns whether there was anything to do.
    fn step(&self) -> bool {
        let actions = self.actions();
        let Some(&action) = self.rng().choice(&actions) else { return false };
        assert!(self.steps.replace(self.steps.get() + 1) < MAX_STEPS, "the run does not end");
        self.host.advance_to(self.host.unix_micros() + self.rng().i64(0..self.pace));
        if self.rng().u8(..50) == 0 {
            self.speeds.borrow_mut().fill_with(|| [1, 4, 16][self.rng().usize(..3)]);
        }
        self.act(action);
        true
    }

    /// What can happen now, each as often as it is likely.
    fn actions(&self) -> Vec<Action> {
        let (clients, now, mut actions) =
            (self.clients.borrow(), self.host.unix_micros(), Vec::new());
        let connected = &clients[..self.connected.get()];
        for (index, core) in self.cores.iter().enumerate() {
            let Ok(core) = core.try_borrow_mut() else { continue };
            if !self.host.inboxes[index].lock().is_empty()
                || moment_of(core.next_tick()) <= now
                || connected.iter().any(|client| client.core == index && client.has_events())
            {
                actions.resize(actions.len() + self.speeds.borrow()[index], Action::Turn(index));
            }
        }
        if self.keeper_due() <= now {
            actions.extend([Action::Keep; 2]);
        }
        if self.host.files.has_work() {
            actions.push(Action::Store);
        }
        for (index, client) in connected.iter().enumerate() {
            if client.leaves_at.is_some_and(|at| at <= now) {
                actions.extend([Action::Leave(index); 4]);
            }
            if client.can_write() {
                actions.extend([Action::Write(index); 4]);
            }
            if client.can_read() {
                actions.extend([Action::Read(index); 4]);
            }
        }
        if let Some(core) = self.core_of_next()
            && self.cores[core].try_borrow_mut().is_ok()
            && connected.iter().filter(|client| client.record.waiting_at().is_some()).count()
                < SEATS
        {
            actions.extend([Action::Connect(core); 16]);
        }
        actions
    }

    fn client(&self, index: usize) -> RefMut<'_, Client> {
        RefMut::map(self.clients.borrow_mut(), |clients| &mut clients[index])
    }

    fn act(&self, action: Action) {
        let moment = self.host.moment();
        match action {
            Action::Turn(index) => self.turn(index, &mut self.cores[index].borrow_mut()),
            Action::Write(index) => self.client(index).write(&mut self.rng(), moment),
            Action::Read(index) => self.client(index).read(&mut self.rng(), moment),
            Action::Leave(index) => self.client(index).leave(moment),
            Action::Keep => self.keeper.get().into_iter().for_each(|it| it.step(&self.host)),
            Action::Store => _ = self.host.files.step(),
            Action::Connect(core) => self.connect_next(&mut self.cores[core].borrow_mut()),
        }
    }

    /// The core of the next client to connect, if there is one.
    fn core_of_next(&self) -> Option<usize> {
        self.clients.borrow().get(self.connected.get()).map(|client| client.core)
    }

    /// Clients connect in the order in which they were added, so their ids are known.
    fn connect_next(&self, core: &mut Core) {
        let index = self.connected.replace(self.connected.get() + 1);
        let mut client = self.client(index);
        client.connection = Some(core.connect(SocketId(index), local_peer()));
        let Script { commands, exit } = &client.record.script;
        let stay = self.rng().i64(0..=(commands.len() as Moment + 1) * self.pace * 8);
        client.leaves_at = (*exit != Exit::Stay).then_some(self.host.moment() + stay);
    }

    fn turn(&self, index: usize, core: &mut Core) {
        let (events, newest_input) = self.take_events(index);
        while let Some(message) = self.take_message(index, newest_input) {
            core.post(message);
        }
        for (client, event) in events {
            let connection = self.client(client).connection.expect("only a tick closes sockets");
            match event {
                Event::Input(bytes) => core.received(connection, &bytes),
                Event::InputEnded => core.input_ended(connection),
                Event::Broken => core.broken(connection),
                Event::Sent(bytes, buffer) => {
                    core.sent(connection, bytes);
                    buffer.into_iter().for_each(|buffer| core.send_finished(connection, buffer));
                }
            }
        }
        core.tick(&mut Sockets { world: self, core: index });
    }

    /// Some of what the core's sockets have for it, and when the last input of that was written.
    fn take_events(&self, core: usize) -> (Vec<(usize, Event)>, Moment) {
        let (mut events, mut newest, mut rng) = (Vec::new(), 0, self.rng());
        let mut clients = self.clients.borrow_mut();
        let mut ready: Vec<_> = (0..clients.len()).filter(|i| clients[*i].core == core).collect();
        loop {
            ready.retain(|index| clients[*index].has_events());
            let Some(&index) = rng.choice(&ready).filter(|_| rng.u8(..8) > 0) else {
                return (events, newest);
            };
            let client = &mut clients[index];
            if rng.bool() {
                events.extend(client.completions.pop_front().map(|event| (index, event)));
            } else if let Some((written, event)) = client.input.pop_front_if(|_| client.is_read) {
                newest = written.max(newest);
                events.push((index, event));
            }
        }
    }

    /// Any message that may arrive next. All that were sent before `deadline` do arrive.
    fn take_message(&self, core: usize, deadline: Moment) -> Option<Message> {
        let (mut inbox, mut rng) = (self.host.inboxes[core].lock(), self.rng());
        if inbox.front()?.0 >= deadline && rng.u8(..3) == 0 {
            return None;
        }
        let mut index = rng.usize(..inbox.len());
        if inbox[index].1.is_ordered() {
            index = inbox.iter().position(|(_, message)| message.is_ordered())?;
        }
        inbox.remove(index).map(|(_, message)| message)
    }
}

struct Sockets<'a> {
    world: &'a World,
    core: usize,
}

impl Io for Sockets<'_> {
    fn send(&mut self, socket: SocketId, output: Reply) {
        let mut client = self.world.client(socket.0);
        assert!(client.connection.is_some(), "a send on a closed socket");
        let is_idle = client.sending.is_none() && client.completions.is_empty();
        assert!(is_idle, "two sends at once on one socket");
        client.sending = Some((output, 0));
    }

    fn set_reading(&mut self, socket: SocketId, reading: bool) {
        self.world.client(socket.0).is_read = reading;
    }

    fn close(&mut self, socket: SocketId) {
        self.world.client(socket.0).closed();
    }

    fn pump(&mut self, core: &mut Core) {
        assert!(self.world.steps.replace(self.world.steps.get() + 1) < MAX_STEPS, "a script hangs");
        self.world.add(self.world.rescuer.take());
        if self.world.core_of_next() == Some(self.core) {
            self.world.connect_next(core);
        }
        (0..8).for_each(|_| _ = self.world.step());
        self.world.turn(self.core, core);
    }
}
