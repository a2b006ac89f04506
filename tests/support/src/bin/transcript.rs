//! Records transcripts from Redis, and replays them on any server.

use std::env;
use std::net::SocketAddr;
use std::path::{self, Path};
use std::process::ExitCode;

use slotwise_testkit::transcript::{SERVER_FLAGS, Transcript};
use slotwise_testkit::{Client, Protocol, Result, Server, Value};

const USAGE: &str = "\
usage: transcript record PATH...           fill in replies from $REDIS_SERVER (redis-server)
       transcript replay PROGRAM PATH...   replay on this slotwise binary, with 1 and 4 shards
       transcript replay IP:PORT PATH...   replay on a running server, ERASING ITS DATA
A PATH is a transcript, or a directory of them.";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let outcome = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["record", paths @ ..] if !paths.is_empty() => for_each(paths, record),
        ["replay", target, paths @ ..] if !paths.is_empty() => match target.parse() {
            Ok(address) => for_each(paths, |transcript| replay_at(address, transcript)),
            Err(_) => for_each(paths, |transcript| transcript.replay_on(&path::absolute(target)?)),
        },
        _ => Err(USAGE.into()),
    };
    slotwise_testkit::exit_code(outcome)
}

fn for_each(paths: &[&str], action: impl Fn(&mut Transcript) -> Result<()>) -> Result<()> {
    let (mut passed, mut failed) = (0, 0);
    for path in paths {
        for mut transcript in Transcript::load_all(Path::new(path))? {
            match action(&mut transcript) {
                Ok(()) => passed += 1,
                Err(error) => {
                    eprintln!("{error}\n");
                    failed += 1;
                }
            }
        }
    }
    if failed > 0 {
        return Err(format!("{failed} of {} transcripts failed", passed + failed).into());
    }
    println!("{passed} transcripts done");
    Ok(())
}

fn record(transcript: &mut Transcript) -> Result<()> {
    if transcript.is_handwritten() {
        return Ok(());
    }
    let program = env::var_os("REDIS_SERVER").unwrap_or("redis-server".into());
    let protocols = transcript.protocols().to_vec();
    for &protocol in &protocols {
        let redis = Server::start(&program, &SERVER_FLAGS)?;
        let version = redis.client().info("redis_version");
        if !version.text().starts_with("8.8.") {
            return Err(format!("REDIS_SERVER must be Redis 8.8, and is {version}").into());
        }
        transcript.record(redis.address(), protocol)?;
    }
    transcript.save()?;
    // Another process has another hash seed and clock, which exposes most replies that vary.
    let saved = Transcript::load_all(transcript.path())?.remove(0).without_differences();
    for protocol in protocols {
        let replayed = saved.replay(Server::start(&program, &SERVER_FLAGS)?.address(), protocol);
        replayed.map_err(|error| format!("Redis's own reply varies, so mark it:\n{error}"))?;
    }
    Ok(())
}

fn replay_at(address: SocketAddr, transcript: &Transcript) -> Result<()> {
    let replay = |&protocol: &Protocol| {
        let mut admin = Client::connect(address)?;
        admin.require(&["FLUSHALL"])?;
        admin.try_call(&["SCRIPT", "FLUSH"])?;
        admin.try_call(&["FUNCTION", "FLUSH"])?;
        let before = settings(&mut admin)?;
        let outcome = transcript.replay(address, protocol);
        // A transcript may have closed the connection with CLIENT KILL.
        let after = settings(&mut admin).unwrap_or_else(|_| before.clone());
        for setting in before.iter().filter(|setting| !after.contains(setting)) {
            let words = setting.iter().filter_map(Value::as_bytes);
            admin
                .try_call(&[&b"CONFIG"[..], b"SET"].into_iter().chain(words).collect::<Vec<_>>())?;
        }
        outcome
    };
    transcript.protocols().iter().try_for_each(replay)
}

/// Each setting's name and value.
fn settings(client: &mut Client) -> Result<Vec<Vec<Value>>> {
    let reply = client.try_call(&["CONFIG", "GET", "*"])?;
    Ok(reply.as_items().unwrap_or_default().chunks(2).map(<[Value]>::to_vec).collect())
}
