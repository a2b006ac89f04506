//! What the kernel and the allocator say about the process.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, iter, process};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use slotwise_engine::{Identity, Usage};

use crate::allocator;

pub(crate) fn identity(settings_file: Option<PathBuf>, supervisor: &'static str) -> Identity {
    let uname = rustix::system::uname();
    Identity {
        os: [uname.sysname(), uname.release(), uname.machine()]
            .map(|part| part.to_string_lossy())
            .join(" "),
        host_name: uname.nodename().to_string_lossy().into_owned(),
        process_id: process::id(),
        run_id: iter::repeat_with(|| fastrand::digit(16)).take(40).collect(),
        executable: env::current_exe().unwrap_or_default(),
        settings_file,
        supervisor,
    }
}

pub(crate) fn usage() -> Usage {
    let pages = fs::read_to_string("/proc/self/statm").ok();
    let resident_pages = pages.and_then(|sizes| sizes.split(' ').nth(1)?.parse::<usize>().ok());
    let (machine, times) = (rustix::system::sysinfo(), getrusage(UsageWho::RUSAGE_SELF).ok());
    let duration = |time: TimeVal| Duration::from_micros(time.num_microseconds() as u64);
    Usage {
        resident: resident_pages.unwrap_or(0) * rustix::param::page_size(),
        system_memory: machine.totalram as usize * machine.mem_unit as usize,
        user_time: times.map(|times| duration(times.user_time())).unwrap_or_default(),
        system_time: times.map(|times| duration(times.system_time())).unwrap_or_default(),
        ..allocator::usage()
    }
}
