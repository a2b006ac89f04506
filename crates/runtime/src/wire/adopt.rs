//! Hands sockets to glommio, which takes them only as raw descriptors.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};

use glommio::net::{TcpListener, TcpStream};
use socket2::{SockRef, Socket};

pub(super) fn stream(socket: Socket) -> TcpStream {
    // SAFETY: the descriptor is an open socket, whose only owner gives it up here.
    unsafe { TcpStream::from_raw_fd(socket.into_raw_fd()) }
}

pub(super) fn listener(socket: Socket) -> TcpListener {
    // SAFETY: as above.
    unsafe { TcpListener::from_raw_fd(socket.into_raw_fd()) }
}

/// A view of a stream, for the options that glommio does not offer.
pub(super) fn with_socket<T>(stream: &TcpStream, with: impl FnOnce(&Socket) -> T) -> T {
    // SAFETY: the stream keeps the descriptor open for as long as it is borrowed.
    let descriptor = unsafe { BorrowedFd::borrow_raw(stream.as_raw_fd()) };
    with(&SockRef::from(&descriptor))
}
