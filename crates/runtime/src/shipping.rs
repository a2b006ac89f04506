//! Takes MIGRATE's requests to their target, on the control executor, and keeps the connections
//! for a while.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use slotwise_engine::{Fault, Receipt, Route, Shipment};

use crate::wire::{Stream, dial, within};

const MAX_KEPT: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(10);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The timeout starts anew after each piece of this size.
const PIECE_BYTES: usize = 64 << 10;
const MAX_REPLY_BYTES: usize = 4 << 10;
const UNKNOWN_VERSION: &[u8] = b"-ERR DUMP payload version";

/// The idle connections, the longest idle first.
#[derive(Default)]
struct Kept {
    connections: Vec<(Route, Stream, Instant)>,
    is_swept: bool,
}

thread_local!(static KEPT: RefCell<Kept> = RefCell::default());
static KEPT_COUNT: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn kept_connections() -> usize {
    KEPT_COUNT.load(Relaxed)
}

fn with_kept<T>(work: impl FnOnce(&mut Kept) -> T) -> T {
    KEPT.with_borrow_mut(|kept| {
        let result = work(kept);
        KEPT_COUNT.store(kept.connections.len(), Relaxed);
        result
    })
}

pub(crate) async fn ship(shipment: Shipment) {
    let kept = with_kept(|kept| {
        let found = kept.connections.iter().rposition(|(route, ..)| *route == shipment.route);
        found.map(|index| kept.connections.remove(index).1)
    });
    let (mut receipt, was_kept) = (Receipt::default(), kept.is_some());
    let mut outcome = deliver(&shipment, kept, &mut receipt.replies).await;
    // The target may have closed a connection that lay idle.
    if was_kept
        && receipt.replies.is_empty()
        && outcome.as_ref().is_err_and(|(_, kind)| *kind != ErrorKind::TimedOut)
    {
        outcome = deliver(&shipment, None, &mut receipt.replies).await;
    }
    let must_sweep = match outcome {
        // After an error the target may want a greeting again, or be no Redis at all.
        Ok(stream) if receipt.replies.iter().all(|reply| reply.starts_with(b"+")) => {
            keep(shipment.route, stream)
        }
        outcome => {
            receipt.fault = outcome.err().map(|(fault, _)| fault);
            false
        }
    };
    (shipment.report)(receipt);
    if must_sweep {
        glommio::spawn_local(sweep()).detach();
    }
}

/// Returns whether nothing is sweeping yet.
fn keep(route: Route, stream: Stream) -> bool {
    with_kept(|kept| {
        if kept.connections.len() == MAX_KEPT {
            kept.connections.remove(0);
        }
        kept.connections.push((route, stream, Instant::now()));
        !std::mem::replace(&mut kept.is_swept, true)
    })
}

/// Closes idle connections as their time runs out, until there are none.
async fn sweep() {
    while with_kept(|kept| {
        kept.connections.retain(|(.., since)| since.elapsed() < KEPT_FOR);
        kept.is_swept = !kept.connections.is_empty();
        kept.is_swept
    }) {
        glommio::timer::sleep(SWEEP_INTERVAL).await;
    }
}

type Failure = (Fault, ErrorKind);

async fn deliver(
    shipment: &Shipment,
    kept: Option<Stream>,
    replies: &mut Vec<Vec<u8>>,
) -> Result<Stream, Failure> {
    let stream = match kept {
        Some(stream) => stream,
        None => connect(shipment).await?,
    };
    exchange(&stream, &shipment.requests, shipment.count, shipment.timeout, replies).await?;
    for (place, request) in &shipment.fallbacks {
        if replies[*place].starts_with(UNKNOWN_VERSION) {
            let mut reply = Vec::new();
            exchange(&stream, request, 1, shipment.timeout, &mut reply).await?;
            replies[*place] = reply.concat();
        }
    }
    Ok(stream)
}

async fn connect(Shipment { route, timeout, settings, .. }: &Shipment) -> Result<Stream, Failure> {
    let dialled = dial(&route.host, route.port, route.is_tls, *timeout, settings).await;
    let (stream, mut replies) = (dialled.map_err(failure(Fault::Writing))?, Vec::new());
    let greetings = &route.greetings;
    exchange(&stream, &greetings.concat(), greetings.len(), *timeout, &mut replies).await?;
    match replies.into_iter().find(|reply| !reply.starts_with(b"+")) {
        Some(refusal) => Err((Fault::Refused(refusal), ErrorKind::Other)),
        None => Ok(stream),
    }
}

fn failure(fault: Fault) -> impl FnOnce(io::Error) -> Failure {
    move |error| {
        log::debug!("MIGRATE failed: {error}");
        (fault, error.kind())
    }
}

/// Sends `count` requests, and adds their replies to `replies` as they come.
async fn exchange(
    stream: &Stream,
    requests: &[u8],
    count: usize,
    timeout: Duration,
    replies: &mut Vec<Vec<u8>>,
) -> Result<(), Failure> {
    for piece in requests.chunks(PIECE_BYTES) {
        within(timeout, stream.write_all(piece)).await.map_err(failure(Fault::Writing))?;
    }
    read_lines(stream, count, timeout, replies).await.map_err(failure(Fault::Reading))
}

async fn read_lines(
    stream: &Stream,
    count: usize,
    timeout: Duration,
    lines: &mut Vec<Vec<u8>>,
) -> io::Result<()> {
    let (mut buffer, mut line) = (vec![0; MAX_REPLY_BYTES], Vec::new());
    while lines.len() < count {
        let len @ 1.. = within(timeout, stream.read(&mut buffer)).await? else {
            return Err(ErrorKind::UnexpectedEof.into());
        };
        for piece in buffer[..len].split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if lines.len() == count || line.len() > MAX_REPLY_BYTES {
                return Err(io::Error::other("the target's reply is too long"));
            }
            if piece.ends_with(b"\n") {
                lines.push(std::mem::take(&mut line).trim_ascii_end().to_vec());
            }
        }
    }
    Ok(())
}
