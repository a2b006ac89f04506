//! One core's io_uring, behind a safe interface.
//!
//! The kernel picks a buffer for each read from a ring of them, so an idle socket holds none. The
//! memory of a send, or of a read into the caller's buffer, belongs to this module until the
//! kernel has finished with it.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use io_uring::types::{BufRingEntry, Fd, SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};
use slotwise_resp::{Reply, Segment, Unfilled};
use socket2::Socket;

const COMPLETIONS_PER_SUBMISSION: u32 = 8;
const BUFFERS: u16 = 256;
/// The kernel uses the buffers in turn, which makes all that it has resident. So it gets this many
/// at first, and one more whenever it runs out.
const FIRST_BUFFERS: u16 = 8;
const BUFFER_LEN: usize = 16 << 10;
const BUFFER_GROUP: u16 = 0;
/// The kernel takes at most 1024 pieces in one send.
const MAX_PIECES: usize = 1024;

/// What an operation is for. With the caller's number for its socket, it makes its `user_data`.
const BELL: u64 = 0;
const ACCEPT: u64 = 1;
const RECEIVE: u64 = 2;
const SEND: u64 = 3;
const CANCEL: u64 = 4;
const FILL: u64 = 5;
const KIND_BITS: u32 = 3;

/// Something that an operation reports. Where there is `more`, the operation goes on if that is
/// true, and is over otherwise.
pub(crate) enum Event<'a> {
    Bell {
        more: bool,
    },
    Accepted {
        listener: usize,
        socket: io::Result<Socket>,
        more: bool,
    },
    /// No bytes means that the peer has closed its side.
    Received {
        socket: usize,
        bytes: io::Result<&'a [u8]>,
        more: bool,
    },
    /// The buffer of [`Ring::fill`], with so many more bytes in it.
    Filled {
        socket: usize,
        added: io::Result<usize>,
        buffer: Vec<u8>,
    },
    /// `finished` has the output back, once all of it is sent or the send has failed.
    Sent {
        socket: usize,
        bytes: io::Result<usize>,
        finished: Option<Reply>,
    },
    Cancelled,
}

/// Output that the kernel may be reading.
struct Sending {
    output: Reply,
    descriptor: Fd,
    /// The next stretch to send; and if the output has blobs, all that are left.
    first: libc::iovec,
    pieces: Option<Box<Pieces>>,
}

struct Pieces {
    list: Vec<libc::iovec>,
    done: usize,
    header: libc::msghdr,
}

fn piece(bytes: &[u8]) -> libc::iovec {
    libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}

/// Drops up to `count` bytes from the start of a piece, and returns how many that was.
fn consume(piece: &mut libc::iovec, count: usize) -> usize {
    let count = count.min(piece.iov_len);
    piece.iov_base = piece.iov_base.wrapping_byte_add(count);
    piece.iov_len -= count;
    count
}

impl Sending {
    fn new(descriptor: Fd, output: Reply) -> Self {
        let first = piece(output.bytes(output.whole()));
        let pieces = (first.iov_len < output.len()).then(|| {
            let mut list = Vec::new();
            output.segments(output.whole(), |segment| match segment {
                Segment::Bytes(bytes) => list.push(piece(bytes)),
                Segment::Blob(blob) => list.push(piece(blob)),
            });
            // SAFETY: all zeros is an empty message.
            Box::new(Pieces { list, done: 0, header: unsafe { std::mem::zeroed() } })
        });
        Self { output, descriptor, first, pieces }
    }

    fn operation(&mut self) -> squeue::Entry {
        let Some(pieces) = &mut self.pieces else {
            let len = self.first.iov_len.min(i32::MAX as usize) as u32;
            let send = opcode::Send::new(self.descriptor, self.first.iov_base.cast(), len);
            return send.flags(libc::MSG_NOSIGNAL).build();
        };
        let left = &mut pieces.list[pieces.done..];
        pieces.header.msg_iov = left.as_mut_ptr();
        pieces.header.msg_iovlen = left.len().min(MAX_PIECES) as _;
        let send = opcode::SendMsg::new(self.descriptor, &raw const pieces.header);
        send.flags(libc::MSG_NOSIGNAL as u32).build()
    }

    /// Notes that so many bytes have gone, and returns whether that was all.
    fn advance(&mut self, mut count: usize) -> bool {
        let Some(pieces) = &mut self.pieces else {
            consume(&mut self.first, count);
            return self.first.iov_len == 0;
        };
        while let Some(next) = pieces.list.get_mut(pieces.done) {
            count -= consume(next, count);
            if next.iov_len > 0 {
                return false;
            }
            pieces.done += 1;
        }
        true
    }
}

/// It lives as long as the process, and never frees what the kernel may still use.
pub(crate) struct Ring {
    ring: IoUring,
    buffer_ring: NonNull<BufRingEntry>,
    buffers: NonNull<u8>,
    buffer_tail: u16,
    /// The buffers that the kernel has not needed yet.
    unused_buffers: Range<u16>,
    /// The buffer of the latest event, which goes back to the kernel before the next.
    lent_buffer: Option<u16>,
    /// By socket number.
    sends: ManuallyDrop<Vec<Option<Sending>>>,
    fills: ManuallyDrop<BTreeMap<usize, Vec<u8>>>,
}

fn allocate_pages(size: usize) -> NonNull<u8> {
    let layout = Layout::from_size_align(size, rustix::param::page_size()).expect("a valid size");
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc::alloc_zeroed(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// The length of each core's submission queue. All rings count against the memlock limit, of which
/// an ordinary user has 8 MiB, so many cores get shorter ones. A full queue only costs a call.
fn submissions(cores: usize) -> u32 {
    match cores {
        ..=64 => 256,
        65..=128 => 64,
        _ => 16,
    }
}

impl Ring {
    /// A ring for this thread. Completions are posted only while the thread is in [`Self::enter`].
    pub fn new(cores: usize) -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_cqsize(submissions(cores) * COMPLETIONS_PER_SUBMISSION)
            .setup_submit_all()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .build(submissions(cores))?;
        let buffer_ring = allocate_pages(usize::from(BUFFERS) * size_of::<BufRingEntry>()).cast();
        let address = buffer_ring.as_ptr() as u64;
        // SAFETY: the memory is aligned to a page, has room for the entries, and is never freed.
        unsafe {
            ring.submitter().register_buf_ring_with_flags(address, BUFFERS, BUFFER_GROUP, 0)
        }?;
        let buffers = allocate_pages(usize::from(BUFFERS) * BUFFER_LEN);
        let (sends, fills) = Default::default();
        let mut this = Self {
            ring,
            buffer_ring,
            buffers,
            buffer_tail: 0,
            unused_buffers: FIRST_BUFFERS..BUFFERS,
            lent_buffer: None,
            sends,
            fills,
        };
        (0..FIRST_BUFFERS).for_each(|buffer| this.provide(buffer));
        Ok(this)
    }

    /// Unpins the buffers that glommio registers with its own rings for file I/O, which a serving
    /// core never does. They would use up an ordinary user's memlock limit at some thirty shards.
    /// glommio does not expose its rings, so this tries each descriptor opened before this ring.
    pub fn unpin_executor_buffers(&self) {
        const UNREGISTER_BUFFERS: libc::c_uint = 1;
        for descriptor in 0..self.ring.as_raw_fd() {
            // SAFETY: it takes no memory, and fails for all but a ring with registered buffers.
            unsafe {
                libc::syscall(libc::SYS_io_uring_register, descriptor, UNREGISTER_BUFFERS, 0, 0)
            };
        }
    }

    fn buffer(&self, buffer: u16) -> *mut u8 {
        self.buffers.as_ptr().wrapping_add(usize::from(buffer) * BUFFER_LEN)
    }

    fn provide(&mut self, buffer: u16) {
        let index = usize::from(self.buffer_tail % BUFFERS);
        self.buffer_tail = self.buffer_tail.wrapping_add(1);
        // SAFETY: the kernel reads an entry only once the tail has passed it, and there are as
        // many entries as buffers. The tail is an aligned field of the first entry.
        unsafe {
            let entry = self.buffer_ring.add(index).as_mut();
            entry.set_addr(self.buffer(buffer) as u64);
            entry.set_len(BUFFER_LEN as u32);
            entry.set_bid(buffer);
            let tail = BufRingEntry::tail(self.buffer_ring.as_ptr()).cast_mut();
            AtomicU16::from_ptr(tail).store(self.buffer_tail, Ordering::Release);
        }
    }

    fn push(&mut self, operation: squeue::Entry, kind: u64, number: usize) {
        let operation = operation.user_data((number as u64) << KIND_BITS | kind);
        // SAFETY: only sends and fills refer to memory, which is kept until they have completed.
        while unsafe { self.ring.submission().push(&operation) }.is_err() {
            self.enter(Some(Duration::ZERO));
        }
    }

    pub fn watch_bell(&mut self, bell: BorrowedFd<'_>) {
        let poll = opcode::PollAdd::new(Fd(bell.as_raw_fd()), libc::POLLIN as u32).multi(true);
        self.push(poll.build(), BELL, 0);
    }

    pub fn accept(&mut self, listener: usize, socket: &Socket) {
        let accept = opcode::AcceptMulti::new(Fd(socket.as_raw_fd())).flags(libc::SOCK_CLOEXEC);
        self.push(accept.build(), ACCEPT, listener);
    }

    /// The socket stays open until its operations are over.
    pub fn receive(&mut self, number: usize, socket: &Socket) {
        let receive = opcode::RecvMulti::new(Fd(socket.as_raw_fd()), BUFFER_GROUP);
        self.push(receive.build(), RECEIVE, number);
    }

    /// Like [`Self::receive`], for one read only.
    pub fn receive_once(&mut self, number: usize, socket: &Socket) {
        let receive = opcode::Recv::new(Fd(socket.as_raw_fd()), std::ptr::null_mut(), 0);
        let receive = receive.buf_group(BUFFER_GROUP).build().flags(squeue::Flags::BUFFER_SELECT);
        self.push(receive, RECEIVE, number);
    }

    /// Reads once, onto the end of a buffer.
    pub fn fill(&mut self, number: usize, socket: &Socket, Unfilled { buffer, room }: Unfilled) {
        assert!(!self.fills.contains_key(&number), "a socket has one read at a time");
        let room = &mut self.fills.entry(number).or_insert(buffer).spare_capacity_mut()[..room];
        let (start, len) = (room.as_mut_ptr().cast(), room.len().min(i32::MAX as usize) as u32);
        self.push(opcode::Recv::new(Fd(socket.as_raw_fd()), start, len).build(), FILL, number);
    }

    pub fn send(&mut self, number: usize, socket: &Socket, output: Reply) {
        if self.sends.len() <= number {
            self.sends.resize_with(number + 1, || None);
        }
        assert!(self.sends[number].is_none(), "a socket has one send at a time");
        let sending = self.sends[number].insert(Sending::new(Fd(socket.as_raw_fd()), output));
        let operation = sending.operation();
        self.push(operation, SEND, number);
    }

    pub fn stop_receiving(&mut self, number: usize) {
        let kind = if self.fills.contains_key(&number) { FILL } else { RECEIVE };
        let target = (number as u64) << KIND_BITS | kind;
        self.push(opcode::AsyncCancel::new(target).build(), CANCEL, number);
    }

    /// Submits what is queued, and waits up to `patience` for an event; with `None`, for ever.
    pub fn enter(&mut self, patience: Option<Duration>) {
        let queued = self.ring.submission().len() as u32;
        let timeout = patience.filter(|patience| !patience.is_zero()).map(Timespec::from);
        let wanted = u32::from(patience != Some(Duration::ZERO));
        let arguments = timeout.iter().fold(SubmitArgs::new(), SubmitArgs::timespec);
        let flags = (EnterFlags::GETEVENTS | EnterFlags::EXT_ARG).bits();
        // SAFETY: with EXT_ARG the kernel expects these arguments, which outlive the call.
        let outcome =
            unsafe { self.ring.submitter().enter(queued, wanted, flags, Some(&arguments)) };
        if let Err(error) = outcome {
            let passing = [libc::ETIME, libc::EINTR, libc::EBUSY, libc::EAGAIN, libc::ENOMEM];
            assert!(
                passing.contains(&error.raw_os_error().unwrap_or(0)),
                "io_uring failed: {error}"
            );
        }
    }

    #[inline]
    pub fn next_event(&mut self) -> Option<Event<'_>> {
        if let Some(buffer) = self.lent_buffer.take() {
            self.provide(buffer);
        }
        let completion = self.ring.completion().next()?;
        let (number, more) =
            ((completion.user_data() >> KIND_BITS) as usize, cqueue::more(completion.flags()));
        let result = usize::try_from(completion.result())
            .map_err(|_| io::Error::from_raw_os_error(-completion.result()));
        Some(match completion.user_data() % (1 << KIND_BITS) {
            BELL => Event::Bell { more },
            ACCEPT => {
                // SAFETY: the kernel has just opened this descriptor for us.
                let socket =
                    result.map(|descriptor| unsafe { Socket::from_raw_fd(descriptor as i32) });
                Event::Accepted { listener: number, socket, more }
            }
            RECEIVE => {
                if completion.result() == -libc::ENOBUFS
                    && let Some(buffer) = self.unused_buffers.next()
                {
                    self.provide(buffer);
                }
                self.lent_buffer = cqueue::buffer_select(completion.flags());
                let start = self.buffer(self.lent_buffer.unwrap_or(0));
                // SAFETY: the kernel has filled this much of the buffer, and does not get it back
                // before the next call, which ends the borrow.
                let bytes = result.map(|len| unsafe { std::slice::from_raw_parts(start, len) });
                Event::Received { socket: number, bytes, more }
            }
            FILL => {
                let mut buffer = self.fills.remove(&number).expect("a fill has a buffer");
                // SAFETY: the kernel has written this much, from the start of the spare capacity.
                unsafe { buffer.set_len(buffer.len() + result.as_ref().unwrap_or(&0)) };
                Event::Filled { socket: number, added: result, buffer }
            }
            SEND => Event::Sent {
                socket: number,
                finished: self.go_on_sending(number, &result),
                bytes: result,
            },
            _ => Event::Cancelled,
        })
    }

    /// Sends the rest after a partial send, or else gives the output back.
    fn go_on_sending(&mut self, number: usize, sent: &io::Result<usize>) -> Option<Reply> {
        let sending = self.sends[number].as_mut()?;
        if sent.as_ref().is_ok_and(|count| !sending.advance(*count)) {
            let operation = sending.operation();
            self.push(operation, SEND, number);
            return None;
        }
        self.sends[number].take().map(|sending| sending.output)
    }
}
