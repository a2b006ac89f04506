//! One thread's sockets on io_uring: multishot receives into a ring of buffers, and all of a
//! turn's sends in one system call.
//!
//! The ring owns every byte that the kernel may touch, and cancels its requests before freeing any.
#![allow(unsafe_code)]

use std::io;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use io_uring::types::{BufRingEntry, CancelBuilder, Fixed, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};

use super::request::Batch;
use super::tls::Tls;

const BUFFERS: usize = 256;
/// One cache line over a power of two, so that the buffers' first lines fall in different sets.
const BUFFER_LEN: usize = 32 * 1024 + 64;
const BUFFER_GROUP: u16 = 0;
/// Marks a send's `user_data`; the rest is the socket's index.
const SEND: u64 = 1 << 32;

#[repr(C, align(4096))]
struct BufferRing([BufRingEntry; BUFFERS]);

struct Sender {
    batch: Batch,
    pieces: Vec<libc::iovec>,
    header: libc::msghdr,
    /// The length of the send in flight, or zero.
    in_flight: usize,
}

pub struct Ring {
    uring: IoUring,
    senders: Vec<Sender>,
    /// One for each socket, or none.
    tls: Vec<Tls>,
    buffers: Vec<u8>,
    offered: Box<BufferRing>,
    offered_tail: u16,
    _sockets: Vec<TcpStream>,
}

impl Ring {
    /// Receives on all `sockets`. The first of them also send, one of `batches` each.
    pub fn new(sockets: Vec<TcpStream>, tls: Vec<Tls>, batches: Vec<Batch>) -> Result<Self> {
        let count = sockets.len();
        let uring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_cqsize((4 * count + 2 * BUFFERS) as u32)
            .build(2 * count as u32)
            .context("setting up io_uring, which needs Linux 6.1 and may be blocked by seccomp")?;
        let descriptors: Vec<_> = sockets.iter().map(AsRawFd::as_raw_fd).collect();
        uring.submitter().register_files(&descriptors)?;
        let senders = batches.into_iter().map(|batch| {
            Sender {
                batch,
                pieces: Vec::new(),
                // SAFETY: a msghdr is plain integers and pointers, for which zero is valid.
                header: unsafe { std::mem::zeroed() },
                in_flight: 0,
            }
        });
        let mut ring = Self {
            uring,
            senders: senders.collect(),
            tls,
            // Not zeroes, so that the pages are faulted in before the clock starts.
            buffers: vec![1; BUFFERS * BUFFER_LEN],
            // SAFETY: the entries are plain integers.
            offered: Box::new(unsafe { std::mem::zeroed() }),
            offered_tail: 0,
            _sockets: sockets,
        };
        let (address, entries) = (ring.offered.0.as_mut_ptr() as u64, BUFFERS as u16);
        // SAFETY: `offered` is page-aligned, has that many entries, and outlives `uring`.
        unsafe {
            ring.uring.submitter().register_buf_ring_with_flags(
                address,
                entries,
                BUFFER_GROUP,
                0,
            )?;
        }
        (0..entries).for_each(|id| ring.offer(id));
        (0..count).for_each(|socket| ring.receive(socket));
        ring.uring.submit()?;
        Ok(ring)
    }

    /// Lets `prepare` change the socket's batch, and queues it for the next [`Ring::turn`].
    pub fn send(&mut self, socket: usize, prepare: impl FnOnce(&mut Batch)) {
        let sender = &mut self.senders[socket];
        assert_eq!(sender.in_flight, 0, "the server answered requests that were not yet sent");
        prepare(&mut sender.batch);
        sender.pieces.clear();
        let mut add = |piece: &[u8]| {
            let iov_base = piece.as_ptr().cast_mut().cast();
            sender.pieces.push(libc::iovec { iov_base, iov_len: piece.len() });
            sender.in_flight += piece.len();
        };
        match self.tls.get_mut(socket) {
            Some(tls) => add(tls.seal(sender.batch.pieces())),
            None => sender.batch.pieces().for_each(add),
        }
        let (target, flags) = (Fixed(socket as u32), libc::MSG_WAITALL | libc::MSG_NOSIGNAL);
        let entry = if let [only] = sender.pieces[..] {
            opcode::Send::new(target, only.iov_base.cast(), only.iov_len as u32)
                .flags(flags)
                .build()
        } else {
            sender.header.msg_iov = sender.pieces.as_mut_ptr();
            sender.header.msg_iovlen = sender.pieces.len() as _;
            opcode::SendMsg::new(target, &sender.header).flags(flags as u32).build()
        };
        self.push(&entry.user_data(SEND | socket as u64));
    }

    /// Spins until there is something to submit or collect, or until `deadline`. Returns the time
    /// so spent.
    pub fn spin(&mut self, deadline: Instant) -> Duration {
        let start = Instant::now();
        let mut now = start;
        while now < deadline && !self.has_work() {
            std::hint::spin_loop();
            now = Instant::now();
        }
        now - start
    }

    fn has_work(&mut self) -> bool {
        let (_, submissions, completions) = self.uring.split();
        submissions.taskrun() || !submissions.is_empty() || !completions.is_empty()
    }

    /// Submits what is queued, waits up to `patience` for `events` completions, and hands
    /// `received` the bytes that each socket got.
    pub fn turn(
        &mut self,
        events: usize,
        patience: Duration,
        mut received: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let timeout = Timespec::from(patience);
        let args = SubmitArgs::new().timespec(&timeout);
        if let Err(error) = self.uring.submitter().submit_with_args(events, &args)
            && !matches!(error.raw_os_error(), Some(libc::ETIME | libc::EINTR))
        {
            return Err(error.into());
        }
        loop {
            let Some(event) = self.uring.completion().next() else { return Ok(()) };
            let socket = (event.user_data() & !SEND) as usize;
            match event.result() {
                result if result == -libc::ENOBUFS && event.user_data() & SEND == 0 => {}
                result @ ..0 => return Err(io::Error::from_raw_os_error(-result).into()),
                0 => bail!("the server closed a connection"),
                sent if event.user_data() & SEND != 0 => {
                    let wanted = std::mem::take(&mut self.senders[socket].in_flight);
                    ensure!(sent as usize == wanted, "the server closed a connection mid-request");
                    continue;
                }
                len => {
                    let id = cqueue::buffer_select(event.flags()).context("data in no buffer")?;
                    // SAFETY: the kernel filled this much of buffer `id`, and leaves it alone until
                    // it is offered again.
                    let bytes =
                        unsafe { std::slice::from_raw_parts(self.buffer(id), len as usize) };
                    match self.tls.get_mut(socket) {
                        Some(tls) => tls.open(bytes, |plain| received(socket, plain))?,
                        None => received(socket, bytes)?,
                    }
                    self.offer(id);
                }
            }
            if !cqueue::more(event.flags()) {
                self.receive(socket);
            }
        }
    }

    fn receive(&mut self, socket: usize) {
        let entry = opcode::RecvMulti::new(Fixed(socket as u32), BUFFER_GROUP).build();
        self.push(&entry.user_data(socket as u64));
    }

    fn push(&mut self, entry: &squeue::Entry) {
        // SAFETY: an entry points only into `senders` and `tls`, which never move, and whose bytes
        // are not touched while `in_flight` is set. `drop` cancels what is left.
        unsafe { self.uring.submission().push(entry) }.expect("two entries a socket are enough");
    }

    fn buffer(&mut self, id: u16) -> *mut u8 {
        self.buffers.as_mut_ptr().wrapping_add(usize::from(id) * BUFFER_LEN)
    }

    fn offer(&mut self, id: u16) {
        let address = self.buffer(id);
        let entry = &mut self.offered.0[usize::from(self.offered_tail) % BUFFERS];
        entry.set_addr(address as u64);
        entry.set_len(BUFFER_LEN as u32);
        entry.set_bid(id);
        self.offered_tail = self.offered_tail.wrapping_add(1);
        // SAFETY: the tail is an aligned u16 inside the first entry, which only this thread writes.
        let tail = unsafe {
            AtomicU16::from_ptr(BufRingEntry::tail(self.offered.0.as_mut_ptr()).cast_mut())
        };
        tail.store(self.offered_tail, Ordering::Release);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // Fails only when nothing is left to cancel.
        let _ = self.uring.submitter().register_sync_cancel(None, CancelBuilder::any());
    }
}
