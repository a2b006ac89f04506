//! Runs the real engine on up to hundreds of virtual CPUs, and counts what a command costs.
//!
//! The engine does no I/O, so its cores can be coroutines on one thread. Sockets, mailboxes and
//! the time that things take are a model (`threads`, `costs`); the messages and instructions are
//! the engine's own.

mod callgrind;
mod clients;
mod costs;
mod cpus;
mod host;
mod profile;
mod run;
mod tables;
mod threads;

use anyhow::Result;
use clap::Parser;

use crate::profile::Profile;
use crate::run::{Counts, Run};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Counts what a command costs on many cores
#[derive(Parser)]
enum Task {
    /// Counts messages and wake-ups for each command of one load
    Run(Run),
    /// Counts instructions too, and leaves callgrind.out for callgrind_annotate
    Profile(Run),
    /// Profiles the usual loads at each shard count, and prints Markdown tables
    Tables {
        #[arg(long, value_delimiter = ',', default_value = "1,2,4,8,16,32,64")]
        shards: Vec<usize>,
    },
}

fn print(Counts { messages, wake_ups, nanos }: Counts) {
    println!("messages {messages:.4}\nwake-ups {wake_ups:.4}\nvirtual-nanos {nanos:.2}");
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Run(run) => print(run.measure()?),
        Task::Profile(_) => {
            let arguments = Vec::from_iter(std::env::args_os().skip(2));
            let Profile { counts, instructions, sequencer, stage } =
                Profile::of(&arguments, "callgrind.out".as_ref())?;
            print(counts);
            println!("instructions {instructions:.1}");
            for (name, mutex) in [("sequencer", sequencer), ("stage", stage)] {
                println!("{name}-locks {:.4}", mutex.count);
                println!("{name}-instructions {:.1}", mutex.instructions);
            }
        }
        Task::Tables { shards } => tables::print(&shards)?,
    }
    Ok(())
}
