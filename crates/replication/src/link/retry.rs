//! When to connect again.

use std::time::Duration;

const FIRST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(1);

/// The rest between attempts. It doubles for as long as they fail.
#[derive(Default)]
pub struct Retry(Duration);

impl Retry {
    /// How long to rest after a connection whose stream flowed for `uptime`.
    pub fn rest_after(&mut self, uptime: Duration) -> Duration {
        self.0 = match uptime >= LONGEST_REST {
            true => Duration::ZERO,
            false => (self.0 * 2).clamp(FIRST_REST, LONGEST_REST),
        };
        self.0
    }
}
