//! Starts the server, and stops it.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io, thread};

use glommio::{LocalExecutorBuilder, Placement};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use slotwise_config::{Accepted, Settings};
use slotwise_engine::{Access, Core, CorePorts, REDIS_VERSION, STACK_SIZE, Shared, VERSION};
use slotwise_store::ShardId;

use crate::aof::Aof;
use crate::control::Control;
use crate::lazy_free::LazyFree;
use crate::listen::{Listener, listen};
use crate::mailbox::Mailbox;
use crate::process::Process;
use crate::service::{Service, cpu_time, crash};
use crate::sweep::sweep;
use crate::worker::Worker;
use crate::{
    StartError, allocator, descriptors, facts, load, logger, metrics, placement, snapshot_file,
};

/// A serving core does its I/O through a ring of its own, so glommio's can be tiny.
const EXECUTOR_RING_DEPTH: usize = 4;

/// Serves until a signal or SHUTDOWN. `file` is where the settings came from.
pub fn serve(accepted: Accepted, file: Option<PathBuf>) -> Result<(), StartError> {
    run(accepted, file).inspect_err(logger::note_failure)
}

fn run(accepted: Accepted, file: Option<PathBuf>) -> Result<(), StartError> {
    let Accepted { mut settings, notices } = accepted;
    let settings_file = file.and_then(|file| fs::canonicalize(file).ok());
    crate::preflight::enter_directory(&mut settings)?;
    let service = Service::begin(&settings, settings_file.as_deref())?;
    let access = Access::load(&settings, |path| fs::File::open(path))?;
    // glommio panics where io_uring is missing, so find that out first.
    io_uring::IoUring::new(1).map_err(explain_ring_error)?;
    let placements = placement::place_shards(&settings)?;
    allocator::start_purging();
    fit_clients(&mut settings, placements.len())?;
    let core_ports = CorePorts::of(&settings, placements.len())?;
    let listeners: &[Listener] = listen(&settings, core_ports)?.leak();
    let node = crate::bus::Node::prepare(&mut settings)?;

    let cannot_start =
        |error: io::Error| format!("cannot start: {error}; check the process's limits");
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP, SIGXFSZ]).map_err(cannot_start)?;

    let mailboxes = placements.iter().map(|_| Mailbox::new().map(Into::into));
    let process = Arc::new(Process {
        mailboxes: mailboxes.collect::<io::Result<_>>().map_err(cannot_start)?,
        identity: facts::identity(settings_file, service.supervisor()),
        service,
        core_ports,
        clock: quanta::Clock::new(),
        lazy_free: LazyFree::start().map_err(cannot_start)?,
        control: Control::start("control")?,
        door: Default::default(),
        keeper: Default::default(),
        signals: signals.handle(),
    });
    let shards = placements.len();
    let shared = Shared::new(settings, shards, process.clone());
    shared.control_access(access);
    process.door.start(&process, &shared)?;
    let (aof, keeper) = Aof::start(shared.clone(), process.clone()).map_err(cannot_start)?;
    process.keeper.get_or_init(|| keeper);
    let is_from_aof = shared.settings().appendonly;
    let load = if is_from_aof { aof.clone().prepare() } else { load::prepare(&shared) }?;
    let _bus = node.map(|node| node.start(&shared)).transpose()?;
    metrics::start(&shared, &process)?;
    // The first core accepts, so it starts last.
    for (index, placement) in placements.into_iter().enumerate().rev() {
        let listeners = if index == 0 { listeners } else { &[] };
        start_core(ShardId::new(index), placement, process.clone(), shared.clone(), listeners)?;
    }

    log::info!(
        "slotwise {VERSION}, answering as Redis {REDIS_VERSION}, with {shards} shard{}",
        if shards == 1 { "" } else { "s" }
    );
    notices.iter().for_each(|notice| log::info!("{notice}"));
    process.service.started();
    let addresses: Vec<String> =
        listeners.iter().map(Listener::to_string).chain(process.door.addresses()).collect();
    let ((fail, failure), stop) = (flume::bounded(1), signals.handle());
    let (owner, follower) = (process.clone(), shared.clone());
    let get_ready = move || match load.map_or(Ok(()), |load| load()) {
        Ok(()) => {
            // A start that fails changes no file, so this comes after the load.
            sweep(&follower.settings(), owner.identity.settings_file.as_deref());
            crate::replica::start(&owner.control, follower);
            log::info!("Ready to accept connections on {}", addresses.join(", "));
            owner.service.ready();
        }
        Err(error) => {
            let _ = fail.send(error);
            stop.close();
        }
    };
    thread::Builder::new().name("loader".into()).spawn(get_ready).map_err(cannot_start)?;

    signals.forever().for_each(|signal| act_on(signal, &shared));
    process.service.stopping();
    aof.close();
    snapshot_file::remove_drafts();
    listeners.iter().for_each(Listener::close);
    process.door.close();
    process.service.stopped();
    failure.try_recv().map_or(Ok(()), Err)?;
    log::info!("slotwise has stopped");
    Ok(())
}

fn act_on(signal: libc::c_int, shared: &Shared) {
    let settings = shared.settings();
    let (name, options) = match signal {
        SIGINT => ("SIGINT", &settings.shutdown_on_sigint),
        SIGTERM => ("SIGTERM", &settings.shutdown_on_sigterm),
        // Like Redis, it outlives its terminal. A file that outgrows `ulimit -f` is a failed write.
        _ => return,
    };
    log::info!("Shutting down on {name}");
    shared.shut_down(options);
}

fn fit_clients(settings: &mut Settings, shards: usize) -> Result<(), StartError> {
    match descriptors::make_room_for(settings.maxclients, shards) {
        0 => {
            return Err("the limit on open files leaves none for clients; raise `ulimit -n`".into());
        }
        fit if fit < settings.maxclients => {
            log::warn!(
                "maxclients is lowered to {fit} by the limit on open files; raise `ulimit -n`"
            );
            settings.maxclients = fit;
        }
        _ => {}
    }
    Ok(())
}

/// Starts a core's thread, and waits until it is serving.
fn start_core(
    id: ShardId,
    placement: Placement,
    process: Arc<Process>,
    shared: Arc<Shared>,
    listeners: &'static [Listener],
) -> Result<(), StartError> {
    let (report, outcome) = flume::bounded(1);
    let started = report.clone();
    let run = move || -> StartError {
        cpu_time::register(id);
        crash::guard_stack();
        let builder = LocalExecutorBuilder::new(placement).ring_depth(EXECUTOR_RING_DEPTH);
        let executor = match builder.io_memory(0).make() {
            Ok(executor) => executor,
            Err(error) => return format!("cannot start an executor: {error}; {RAISE_MEMLOCK}"),
        };
        executor.run(async {
            match Worker::new(&process, shared.clone(), id, listeners) {
                Ok(mut worker) => {
                    let mut core = Core::new(shared, id, fastrand::u64(..));
                    let _ = started.send(Ok(()));
                    worker.run(&mut core)
                }
                Err(error) => explain_ring_error(error),
            }
        })
    };
    let thread =
        thread::Builder::new().name(format!("shard-{}", id.index())).stack_size(STACK_SIZE);
    thread
        .spawn(move || report.send(Err(run())))
        .map_err(|error| format!("cannot start a thread: {error}; use fewer --shards"))?;
    outcome.recv().map_err(|error| error.to_string())?
}

const RAISE_MEMLOCK: &str = "raise `ulimit -l`, or use fewer --shards";

fn explain_ring_error(error: io::Error) -> StartError {
    let cure = match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) => {
            "it is blocked: allow it in the container's seccomp profile, and set the sysctl \
             kernel.io_uring_disabled to 0"
        }
        Some(libc::ENOSYS) => {
            "it is missing or blocked: use Linux 6.1 or later, and allow it in the container's \
             seccomp profile"
        }
        Some(libc::EINVAL) => "the kernel is too old: use Linux 6.1 or later",
        Some(libc::ENOMEM) => RAISE_MEMLOCK,
        _ => "check the process's limits",
    };
    format!("cannot set up io_uring: {error}; {cure}")
}
