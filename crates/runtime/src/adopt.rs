//! Hands sockets and files to glommio, which takes them only as raw descriptors.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};

use glommio::io::BufferedFile;
use glommio::net::{TcpListener, TcpStream};
use socket2::{SockRef, Socket};

pub(crate) fn stream(socket: Socket) -> TcpStream {
    // SAFETY: the descriptor is an open socket, whose only owner gives it up here.
    unsafe { TcpStream::from_raw_fd(socket.into_raw_fd()) }
}

pub(crate) fn listener(socket: Socket) -> TcpListener {
    // SAFETY: as above.
    unsafe { TcpListener::from_raw_fd(socket.into_raw_fd()) }
}

pub(crate) fn file(file: File) -> BufferedFile {
    // SAFETY: the descriptor is an open file, whose only owner gives it up here.
    unsafe { BufferedFile::from_raw_fd(file.into_raw_fd()) }
}

/// A view of a stream, for the options that glommio does not offer.
pub(crate) fn with_socket<T>(stream: &TcpStream, with: impl FnOnce(&Socket) -> T) -> T {
    // SAFETY: the stream keeps the descriptor open for as long as it is borrowed.
    let descriptor = unsafe { BorrowedFd::borrow_raw(stream.as_raw_fd()) };
    with(&SockRef::from(&descriptor))
}
