//! What goes to the target, and what becomes of the keys when it has answered.

use std::sync::Arc;
use std::time::Duration;

use slotwise_commands::prelude::*;
use slotwise_config::Settings;
use slotwise_rdb::payload;
use slotwise_resp::Arguments;

use super::order::Order;
use crate::exec::Exec;

/// A server, as one user of one of its databases. Shipments with equal routes may share a connection.
#[derive(Clone, PartialEq, Eq)]
pub struct Route {
    pub host: String,
    pub port: u16,
    pub is_tls: bool,
    /// The requests that a new connection begins with. Each must succeed before any key is sent.
    pub greetings: Vec<Vec<u8>>,
}

/// Requests for another server, each of which has a reply of one line.
pub struct Shipment {
    pub route: Route,
    pub requests: Vec<u8>,
    pub count: usize,
    /// By their places, requests to try instead of those whose payloads have a version that the
    /// target does not know.
    pub fallbacks: Vec<(usize, Vec<u8>)>,
    /// How long the target may be silent.
    pub timeout: Duration,
    pub settings: Arc<Settings>,
    /// To be called once, on any thread.
    pub report: Box<dyn FnOnce(Receipt) + Send>,
}

#[derive(Default)]
pub struct Receipt {
    /// The replies to the first requests, each without its CRLF.
    pub replies: Vec<Vec<u8>>,
    /// Why there are no more.
    pub fault: Option<Fault>,
}

pub enum Fault {
    Writing,
    Reading,
    /// A greeting got this reply.
    Refused(Vec<u8>),
}

fn request(words: &[&[u8]], out: &mut Vec<u8>) {
    slotwise_resp::write_command(out, words.len(), words.iter().copied());
}

fn greetings(order: &Order) -> Vec<Vec<u8>> {
    let (mut auth, mut select) = (Vec::new(), Vec::new());
    if !order.credentials.is_empty() {
        let words: Vec<_> =
            [&b"AUTH"[..]].into_iter().chain(order.credentials.all().iter()).collect();
        request(&words, &mut auth);
    }
    request(&[b"SELECT", order.db.to_string().as_bytes()], &mut select);
    [auth, select].into_iter().filter(|greeting| !greeting.is_empty()).collect()
}

impl Exec<'_> {
    /// The order's keys that exist, and a request for each that restores it.
    pub(super) fn pack(
        &mut self,
        order: &Order,
        report: impl FnOnce(Receipt) + Send + 'static,
    ) -> (Arguments, Shipment) {
        let (settings, now) = (self.core.policy.settings.clone(), self.bench.keys.now());
        let is_clustered = crate::cluster::is_enabled(&settings);
        let command: &[u8] = if is_clustered { b"RESTORE-ASKING" } else { b"RESTORE" };
        let (mut sent, mut requests, mut fallbacks) =
            (Arguments::default(), Vec::new(), Vec::new());
        for key in order.keys.all().iter() {
            let Some(item) = self.bench.keys.lookup(key) else { continue };
            let ttl = item.deadline().map_or(0, |deadline| deadline.since(now).max(1)).to_string();
            let restore = |value: &[u8], out: &mut Vec<u8>| {
                let words = [command, key, ttl.as_bytes(), value, b"REPLACE"];
                request(&words[..words.len() - usize::from(!order.replaces)], out);
            };
            restore(&payload::dump(item, settings.rdbcompression.into()), &mut requests);
            if let Some(value) = payload::dump_for_valkey(item, settings.rdbcompression.into()) {
                let mut fallback = Vec::new();
                restore(&value, &mut fallback);
                fallbacks.push((sent.len(), fallback));
            }
            sent.push(key);
        }
        let (host, port, is_tls) = (order.host.clone(), order.port, settings.tls_cluster);
        let shipment = Shipment {
            route: Route { host, port, is_tls, greetings: greetings(order) },
            requests,
            count: sent.len(),
            fallbacks,
            timeout: Duration::from_millis(order.timeout_millis),
            settings,
            report: Box::new(report),
        };
        (sent, shipment)
    }

    /// Deletes those of the `sent` keys that the target accepted, as a DEL for the journal, and
    /// gives the first failure.
    pub(super) fn settle(
        &mut self,
        order: &Order,
        sent: &Arguments,
        receipt: &Receipt,
    ) -> Result<()> {
        let answered = sent.all().iter().zip(&receipt.replies);
        let accepted = answered.filter(|(_, reply)| reply.starts_with(b"+") && !order.copies);
        let rewrite = &mut self.bench.scribe.rewrite;
        for (name, _) in accepted {
            let mut key = self.bench.keys.open(name);
            if key.delete() {
                key.changed(Event::DEL);
                if rewrite.is_empty() {
                    rewrite.command("DEL");
                }
                rewrite.arg(name);
            }
        }
        let refusal = receipt.replies.iter().find(|reply| !reply.starts_with(b"+"));
        match (refusal, &receipt.fault) {
            (Some(reply), _) | (None, Some(Fault::Refused(reply))) => {
                let text = reply.strip_prefix(b"-").unwrap_or(reply);
                Err(Error::concat(&[b"ERR Target instance replied with error: ", text]))
            }
            (None, Some(Fault::Writing)) => {
                Err(Error::new("IOERR error or timeout writing to target instance"))
            }
            (None, Some(Fault::Reading)) => {
                Err(Error::new("IOERR error or timeout reading to target instance"))
            }
            (None, None) => Ok(()),
        }
    }
}
