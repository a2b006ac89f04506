//! Checks that a history is one that a single shard could have produced, a command at a time.
//!
//! The engine reports an order, which is taken as a witness only. It must keep each client's own
//! order, and place each command between its sending and its reply; so what was acknowledged comes
//! before whatever starts later. Replayed in that order, every reply and push must be the same.

use std::fmt::Write;

use slotwise_testkit::generator::Command;
use slotwise_testkit::{Value, encode};

use crate::calm::Calm;
use crate::client::{Exit, Heard, Record};
use crate::host::{MILLISECOND, Moment, Place, moment_of};
use crate::world::History;

/// How many of the latest commands a failure shows.
const SHOWN: usize = 80;

/// Where a blocking command has its timeout, and how long that is; 0 is for ever.
pub fn timeout_of(command: &Command) -> Option<(usize, Moment)> {
    let words = &command.words;
    let (index, unit) = match &words[0][..] {
        b"BLPOP" | b"BRPOP" | b"BLMOVE" | b"BRPOPLPUSH" | b"BZPOPMIN" | b"BZPOPMAX" => {
            (words.len() - 1, 1000 * MILLISECOND)
        }
        b"BLMPOP" | b"BZMPOP" => (1, 1000 * MILLISECOND),
        b"XREAD" | b"XREADGROUP" => {
            (words.iter().position(|word| word == b"BLOCK")? + 1, MILLISECOND)
        }
        _ => return None,
    };
    let number: f64 = str::from_utf8(words.get(index)?).ok()?.parse().ok()?;
    (number >= 0.0).then_some((index, (number * unit as f64) as Moment))
}

struct Replay<'a> {
    clients: &'a [Record],
    server: Calm,
    heard: Vec<Heard>,
    /// How many of each client's commands have been replayed, and how many replies compared.
    replayed: Vec<usize>,
    compared: Vec<usize>,
    /// The blocked clients that are going to time out or leave, and from when on they may.
    giving_up: Vec<(usize, Moment)>,
    log: Vec<(usize, usize)>,
}

/// Gives the server that replayed it.
pub fn check(history: &History) -> Calm {
    let count = history.clients.len();
    let mut replay = Replay {
        clients: &history.clients,
        server: Calm::new(1, count),
        heard: vec![Heard::default(); count],
        replayed: vec![0; count],
        compared: vec![0; count],
        giving_up: Vec::new(),
        log: Vec::new(),
    };
    for place in &history.order {
        replay.server.host.advance_to(moment_of(place.now));
        while replay.replayed[place.client] < place.commands {
            replay.run_next(place);
        }
    }
    replay.end_waits(|_, _| true);
    (0..count).for_each(|client| replay.check_complete(client));
    replay.server
}

impl Replay<'_> {
    fn run_next(&mut self, place: &Place) {
        let (client, index) = (place.client, self.replayed[place.client]);
        let Record { script, sent, heard, left, .. } = &self.clients[client];
        let (command, reply) = (&script.commands[index], heard.replies.get(index));
        let answered = reply.map_or(Moment::MAX, |(moment, _)| *moment);
        // A timeout has no place in the order. Only what was acknowledged before it must serve it.
        self.end_waits(|waiter, from| waiter == client || from <= answered);
        self.log.push((client, index));
        self.replayed[client] += 1;
        let is_in_time =
            sent.get(index).is_some_and(|sent| (*sent..answered).contains(&place.reported));
        self.require(is_in_time, client, "was not ordered between its sending and its reply");
        self.require(
            self.heard[client].replies.len() == index,
            client,
            "overtook a waiting command",
        );

        let (mut words, timeout) = (command.words.clone(), timeout_of(command));
        timeout.inspect(|(index, _)| words[*index] = b"0".into());
        self.server.send(client, &encode(&words));
        self.compare_replies();
        if self.heard[client].replies.len() > index {
            return;
        }
        self.require(timeout.is_some(), client, "ran, though one shard holds it back");
        let wait = timeout.map(|(_, wait)| wait).filter(|wait| *wait > 0);
        let deadline = wait.map_or(Moment::MAX, |wait| moment_of(place.now) + wait);
        match reply {
            Some((_, reply)) if !reply.is_nil() => {}
            Some(_) => {
                let is_late = wait.is_some_and(|wait| sent[index] + wait <= answered);
                self.require(is_late, client, "timed out early");
                self.giving_up.push((client, deadline));
            }
            None => self.giving_up.push((client, left.map_or(deadline, |left| left.min(deadline)))),
        }
    }

    fn end_waits(&mut self, is_over: impl Fn(usize, Moment) -> bool) {
        let over = self.giving_up.extract_if(.., |(client, from)| is_over(*client, *from));
        for (client, _) in over.collect::<Vec<_>>() {
            let is_waiting = self.heard[client].replies.len() < self.replayed[client];
            self.require(is_waiting, client, "was never served, though one shard serves it");
            self.server.time_out(client);
            self.compare_replies();
        }
    }

    /// Compares the replies that have come since the last time with those of the history.
    fn compare_replies(&mut self) {
        for (client, record) in self.clients.iter().enumerate() {
            self.heard[client].take(&std::mem::take(&mut self.server.outputs[client]), 0);
            let known = self.heard[client].replies.len().min(record.heard.replies.len());
            for index in std::mem::replace(&mut self.compared[client], known)..known {
                let command = &record.script.commands[index];
                let [expected, got] = [&self.heard[client], &record.heard]
                    .map(|heard| command.normalise(heard.replies[index].1.clone()));
                if expected != got {
                    self.fail(client, &format!("got\n{got}\nwhere one shard gives\n{expected}"));
                }
            }
        }
    }

    /// Checks that the client heard all that it should have, and no more.
    fn check_complete(&self, client: usize) {
        let Record { script, sent, heard, left, was_cut_off } = &self.clients[client];
        let (answered, replayed) = (heard.replies.len(), self.replayed[client]);
        self.require(!was_cut_off, client, "was cut off");
        self.require(answered == self.compared[client], client, "got a reply that one shard lacks");
        if script.exit != Exit::Reset && answered < sent.len() {
            let timeout =
                timeout_of(&script.commands[answered]).filter(|_| replayed == answered + 1);
            let may_wait =
                timeout.is_some_and(|(_, wait)| wait == 0 || script.exit == Exit::HangUp);
            // One that hangs up during a pause is closed, and the rest of its commands never run.
            let is_pause = |command: &Command| command.words.get(1).is_some_and(|w| w == b"PAUSE");
            let may_give_up = script.exit == Exit::HangUp
                && replayed == answered
                && self.clients.iter().any(|other| other.script.commands.iter().any(is_pause));
            self.require((may_wait || may_give_up) && left.is_some(), client, "is missing a reply");
        }
        let [expected, got] = [&self.heard[client], heard]
            .map(|heard| heard.pushes.iter().map(|(_, push)| push).collect::<Vec<&Value>>());
        let agree =
            if script.exit == Exit::Stay { expected == got } else { expected.starts_with(&got) };
        if !agree {
            let same = expected.iter().zip(&got).take_while(|(a, b)| a == b).count();
            let (expected, got) = (expected.get(same), got.get(same));
            self.fail(
                client,
                &format!("had as push {same}\n{got:?}\nwhere one shard gives\n{expected:?}"),
            );
        }
    }

    fn require(&self, holds: bool, client: usize, fault: &str) {
        if !holds {
            self.fail(client, fault);
        }
    }

    fn fail(&self, client: usize, fault: &str) -> ! {
        let mut report = String::new();
        for &(sender, index) in &self.log[self.log.len().saturating_sub(SHOWN)..] {
            let Record { script, heard, .. } = &self.clients[sender];
            let reply = heard
                .replies
                .get(index)
                .map_or("(no reply)".into(), |(_, reply)| reply.to_string());
            let reply = reply.split_whitespace().take(16).collect::<Vec<_>>().join(" ");
            _ = writeln!(report, "{}> {}  =>  {reply}", sender + 1, script.commands[index]);
        }
        let commands = &self.clients[client].script.commands[..self.replayed[client]];
        let latest = commands.last().map(Command::to_string).unwrap_or_default();
        panic!("{report}Client {}, at `{latest}`, {fault}", client + 1);
    }
}
