//! Control executors: threads for I/O that is slow or rare. They run glommio's own files and
//! timers, which the serving cores cannot, since those sleep in their own rings.

use std::pin::Pin;
use std::sync::Mutex;
use std::thread;

use flume::{Sender, WeakSender};
use glommio::{LocalExecutorBuilder, Placement};

use crate::StartError;

const RING_DEPTH: usize = 32;

type Task = Box<dyn FnOnce() -> Pin<Box<dyn Future<Output = ()>>> + Send>;

static STARTED: Mutex<Vec<WeakSender<Task>>> = Mutex::new(Vec::new());

/// The queue has no bound of its own: each kind of task has one or two under way.
#[derive(Clone)]
pub(crate) struct Control(Sender<Task>);

impl Control {
    /// Starts one on a thread with this name.
    pub fn start(name: &str) -> Result<Self, StartError> {
        let (sender, tasks) = flume::unbounded::<Task>();
        let (report, started) = flume::bounded(1);
        let run = move || {
            let builder = LocalExecutorBuilder::new(Placement::Unbound).ring_depth(RING_DEPTH);
            let executor = builder.io_memory(0).make();
            let _ = report.send(executor.as_ref().map(drop).map_err(|error| error.to_string()));
            executor.map(|executor| {
                executor.run(async {
                    while let Ok(task) = tasks.recv_async().await {
                        glommio::spawn_local(task()).detach();
                    }
                });
            })
        };
        let cannot = |error| format!("cannot start the {name} executor: {error}; check `ulimit`");
        (thread::Builder::new().name(name.into()).spawn(move || drop(run())))
            .map_err(|error| cannot(error.to_string()))?;
        started.recv().unwrap_or_else(|error| Err(error.to_string())).map_err(cannot)?;
        STARTED.lock().expect("a panic ends the process").push(sender.downgrade());
        Ok(Self(sender))
    }

    /// Every executor of the kind that the process has.
    pub fn all() -> Vec<Self> {
        let started = STARTED.lock().expect("a panic ends the process");
        started.iter().filter_map(WeakSender::upgrade).map(Self).collect()
    }

    /// Runs the future that `task` makes, beside the others. It must not block the thread.
    pub fn spawn<F: Future<Output = ()> + 'static>(
        &self,
        task: impl FnOnce() -> F + Send + 'static,
    ) {
        // It cannot fail: the thread lives as long as a sender.
        let _ = self.0.send(Box::new(|| Box::pin(task())));
    }
}
