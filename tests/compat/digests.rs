//! The same data has the same fingerprint here as in Redis.

use slotwise_testkit::SHARD_COUNTS;
use slotwise_testkit::Server;
use slotwise_testkit::comparison::{configure, sequence};
use slotwise_testkit::generator::Templates;

use crate::{SLOTWISE, peer};

const UNITS: usize = 400;
const DEBUG: [&str; 2] = ["--enable-debug-command", "yes"];

#[test]
fn random_data_has_the_digest_that_redis_gives_it() {
    for (seed, file) in Templates::family_files().unwrap().iter().enumerate() {
        let redis = Server::start(peer("REDIS_SERVER"), &DEBUG).unwrap();
        let templates = Templates::load(&[file]).unwrap();
        configure(redis.address(), &templates).unwrap();
        let mut client = redis.client();
        for command in sequence(&templates, seed as u64, UNITS).into_iter().flatten() {
            client.try_call(&command.words).unwrap();
        }
        let mut client = redis.client();
        client.call("ZADD scores 0 a -1 b 1e8 c 12e17 d 9007199254740993 e 1e-7 f inf g 1e300 h");
        client.ok("SAVE");

        let shards = ["--shards", SHARD_COUNTS[seed % 2], "--dir", redis.dir().to_str().unwrap()];
        let ours = Server::start(SLOTWISE, &[&shards[..], &DEBUG].concat());
        let ours = ours.unwrap();
        ours.client().wait_for_info("loading", 0);
        for command in ["DEBUG DIGEST-VALUE scores missing", "DEBUG DIGEST"] {
            assert_eq!(ours.client().call(command), client.call(command), "{}", file.display());
        }
    }
}
