//! Runs scripts against a stand-in for the server. What they reply is compared with Redis by the
//! transcripts; these tests cover what a transcript cannot: limits, kills, several cores, and the
//! inputs behind Redis's security advisories.

mod advisories;
mod analysis;
mod cores;
mod harness;
mod limits;
