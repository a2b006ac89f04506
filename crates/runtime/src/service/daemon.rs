//! `daemonize`. The parent waits until the child listens, so a start that fails gives its message
//! and its exit status to whoever ran it.

#![expect(unsafe_code, reason = "forking is unsafe")]

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::process;

use rustix::process::{WaitOptions, setsid, wait};

/// The child's end of the pipe on which its parent waits.
pub(super) struct Daemon(PipeWriter);

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl Daemon {
    /// Returns in the child only. The process must have one thread.
    pub fn fork() -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: with no other thread, no lock is held that the child would find taken.
        if checked(unsafe { libc::fork() })? > 0 {
            drop(writer);
            let has_failed = reader.read_exact(&mut [0]).is_err();
            if has_failed {
                // The child has yet to say why.
                let _ = wait(WaitOptions::empty());
            }
            process::exit(has_failed.into());
        }
        setsid()?;
        Ok(Self(writer))
    }

    /// Lets go of the terminal, and lets the parent exit.
    pub fn detach(&self) -> io::Result<()> {
        let outcome = File::options().read(true).write(true).open("/dev/null").and_then(|null| {
            // SAFETY: the standard streams stay open, and only what they refer to changes.
            (0..3).try_for_each(|fd| checked(unsafe { libc::dup2(null.as_raw_fd(), fd) }).map(drop))
        });
        (&self.0).write_all(&[0]).and(outcome)
    }
}
