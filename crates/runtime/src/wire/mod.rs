//! TCP for tasks on the control executors: replication links, the cluster bus, MIGRATE and the
//! metrics page. Nothing here blocks the executor's thread, except [`listen`], which is for others.

mod accept;
mod dial;
mod secure;
mod stream;

use std::io::{self, ErrorKind};
use std::time::Duration;

pub use accept::{Port, listen};
pub use dial::dial;
pub use stream::Stream;

/// The outcome of `work`, or an error of the kind `TimedOut` if it takes longer than `limit`.
pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    // A timer's deadline must fit the clock.
    const LONGEST: Duration = Duration::from_secs(u32::MAX as u64);
    let expiry = async {
        glommio::timer::sleep(limit.min(LONGEST)).await;
        Err(ErrorKind::TimedOut.into())
    };
    futures_lite::future::or(work, expiry).await
}
