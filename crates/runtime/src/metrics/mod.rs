//! The metrics port: `/metrics`, `/healthz` and `/readyz`. It runs on the control executor, so it
//! still answers when a serving core does not.

mod http;
mod probes;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use glommio::Task;
use slotwise_engine::Shared;

use self::http::{Response, Status};
use self::probes::Probes;
use crate::StartError;
use crate::process::Process;
use crate::wire::{self, Port, Stream};

/// With one more, the oldest is closed: so idle connections cannot keep a health check out.
const MAX_CONNECTIONS: usize = 16;

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Starts to listen, if `metrics-port` is set.
pub(crate) fn start(shared: &Arc<Shared>, process: &Arc<Process>) -> Result<(), StartError> {
    let settings = shared.settings();
    if settings.metrics_port == 0 {
        return Ok(());
    }
    let ports = wire::listen(&settings, settings.metrics_port, "metrics-port")?;
    log::info!("Serving metrics on port {}", settings.metrics_port);
    let (shared, owner) = (shared.clone(), process.clone());
    process.control.spawn(move || async move {
        let site = Rc::new(Site { probes: Probes::new(shared, owner), visits: RefCell::default() });
        for port in ports {
            glommio::spawn_local(site.clone().accept(port)).detach();
        }
    });
    Ok(())
}

struct Site {
    probes: Probes,
    /// The oldest first.
    visits: RefCell<VecDeque<Visit>>,
}

/// A connection. Dropping it ends its task.
struct Visit {
    _task: Task<()>,
    is_open: Weak<Stream>,
}

impl Site {
    async fn accept(self: Rc<Self>, port: Port) {
        let listener = match port.open() {
            Ok(listener) => listener,
            Err(error) => return log::warn!("Cannot serve metrics: {error}"),
        };
        loop {
            let stream = Rc::new(listener.accept(&self.probes.shared, |_| false).await);
            let (site, is_open) = (self.clone(), Rc::downgrade(&stream));
            let task = glommio::spawn_local(async move {
                if let Err(error) = http::serve(&stream, async |path| site.page(path).await).await {
                    log::debug!("Dropping {} from the metrics port: {error}", stream.peer_addr());
                }
            });
            self.admit(Visit { _task: task, is_open });
            // Those who have sent their request are answered before others can crowd them out.
            glommio::executor().yield_now().await;
        }
    }

    fn admit(&self, visit: Visit) {
        let mut visits = self.visits.borrow_mut();
        visits.retain(|visit| visit.is_open.strong_count() > 0);
        if visits.len() == MAX_CONNECTIONS {
            visits.pop_front();
        }
        visits.push_back(visit);
    }

    async fn page(&self, path: &str) -> Response {
        let verdict = match path {
            "/metrics" => {
                let body = self.probes.page().await;
                return Response { status: Status::Ok, content_type: PROMETHEUS_TEXT, body };
            }
            "/healthz" => self.probes.check_cores().await,
            "/readyz" => self.probes.check_readiness().await,
            _ => return Response::plain(Status::NotFound, "try /metrics, /healthz or /readyz"),
        };
        match verdict {
            Ok(()) => Response::plain(Status::Ok, "ok"),
            Err(reason) => Response::plain(Status::Unavailable, &reason),
        }
    }
}
