//! Once its buffers are warm, the engine serves GETs without allocating.

use slotwise_testkit::encode;

use crate::calm::Calm;

const VALUE: &str = "a value of just thirty-two bytes";

#[test]
fn pipelined_gets_allocate_nothing() {
    // The deeper pipeline gives other cores parts that are too large to run on a docked shard.
    for (shards, depth) in [(1, 1), (1, 64), (4, 1), (4, 16), (4, 400)] {
        let mut server = Calm::new(shards, 1);
        let keys = || (0..depth).map(|index| format!("key:{index}"));
        keys().for_each(|key| server.send(0, &encode(&["SET", &key, VALUE])));
        let gets: Vec<u8> = keys().flat_map(|key| encode(&["GET", &key])).collect();
        let replies = format!("$32\r\n{VALUE}\r\n").repeat(depth);
        let mut serve = || {
            for _ in 0..10 {
                server.outputs[0].clear();
                server.send(0, &gets);
                assert_eq!(server.outputs[0], replies.as_bytes());
            }
        };
        serve();
        let allocations = allocation_counter::measure(serve).count_total;
        assert_eq!(allocations, 0, "on {shards} shards, at depth {depth}");
    }
}
