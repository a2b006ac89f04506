//! Publishers and subscribers on different cores.

use slotwise_testkit::{Client, Server, Value, wait_until};

use crate::{SPREAD, assert_serves, crowd, start};

fn subscriber(server: &Server, subscriptions: &[&str]) -> Client {
    let mut client = server.client();
    client.pipeline(subscriptions);
    client
}

fn payload(subscriber: &mut Client) -> String {
    subscriber.read().items().last().unwrap().text().to_owned()
}

#[test]
fn a_publishers_messages_arrive_in_the_order_sent_across_channels() {
    const PUBLISHERS: usize = 3;
    const MESSAGES: usize = 600;
    let server = start(&[]);
    let topics = ["SUBSCRIBE a", "PSUBSCRIBE [b]", "SSUBSCRIBE c", "SSUBSCRIBE d"];
    let subscribers: Vec<_> = (0..4).map(|_| subscriber(&server, &topics)).collect();
    crowd(&server, PUBLISHERS, |number, client| {
        let publish = |turn: usize| match turn % 5 {
            0 => format!("PUBLISH a {number}:{turn}"),
            1 => format!("SPUBLISH c {number}:{turn}"),
            2 => format!("PUBLISH b {number}:{turn}"),
            3 => format!("SPUBLISH d {number}:{turn}"),
            _ => format!("EVAL \"return redis.call('PUBLISH', 'a', ARGV[1])\" 1 b {number}:{turn}"),
        };
        for first in (0..MESSAGES).step_by(12) {
            assert_eq!(
                client.pipeline((first..first + 12).map(publish)),
                vec![Value::Integer(4); 12]
            );
        }
    });
    let hear = |mut client| (0..PUBLISHERS * MESSAGES).map(|_| payload(&mut client)).collect();
    let heard: Vec<Vec<String>> = subscribers.into_iter().map(hear).collect();
    assert!(heard.iter().all(|messages| *messages == heard[0]), "subscribers disagree");
    for number in 0..PUBLISHERS {
        let own = heard[0].iter().filter_map(|text| text.strip_prefix(&format!("{number}:")));
        assert!(own.map(|turn| turn.parse::<usize>().unwrap()).eq(0..MESSAGES));
    }
}

#[test]
fn whoever_reads_on_a_message_sees_the_write_before_it() {
    const WRITES: i64 = 300;
    let server = start(&[]);
    crowd(&server, SPREAD.len(), |number, reader| {
        let key = SPREAD[number];
        let mut inbox = subscriber(&server, &[&format!("SUBSCRIBE changed:{key}")]);
        let mut writer = server.client();
        for version in 1..=WRITES {
            writer.write(format!("SET {key} {version}\r\nPUBLISH changed:{key} {version}\r\n"));
            assert_eq!(payload(&mut inbox), version.to_string());
            assert_eq!(reader.call(&format!("GET {key}")).integer(), version);
        }
    });
}

#[test]
fn every_key_that_expires_unread_is_announced_once() {
    let server = start(&["--notify-keyspace-events", "Ex"]);
    let mut inbox = subscriber(&server, &["SUBSCRIBE __keyevent@0__:expired"]);
    let keys: Vec<_> = (100..300).map(|number| format!("key:{number}")).collect();
    server.client().pipeline(keys.iter().map(|key| format!("SET {key} 1 PX 5")));
    let mut announced: Vec<_> = keys.iter().map(|_| payload(&mut inbox)).collect();
    announced.sort();
    assert_eq!(announced, keys);
    assert_eq!(inbox.call("PING").items()[0].text(), "pong");
}

#[test]
fn a_slow_subscriber_is_cut_off_and_holds_nobody_up() {
    let server = start(&[]);
    let mut publisher = server.client();
    publisher.ok("CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0'");
    let [mut slow, mut prompt] = [(); 2].map(|()| subscriber(&server, &["SUBSCRIBE news"]));
    let (message, mut sent) = ("x".repeat(200_000), 0);
    wait_until("one subscriber is left", || {
        let listeners = publisher.require(&["PUBLISH", "news", &message]).unwrap().integer();
        assert_eq!(payload(&mut prompt), message);
        sent += 1;
        listeners == 1
    });
    assert!(slow.read_to_close().len() < sent);
    assert_eq!(publisher.info("client_output_buffer_limit_disconnections").integer(), 1);
    assert_serves(&mut publisher);
}

#[test]
fn a_script_cannot_pile_up_messages_past_their_listeners_limit() {
    const FLOOD: &str = "local text = ('x'):rep(1e5)
        for i = 1, 5000 do redis.call('PUBLISH', 'flood', text) end
        redis.call('PUBLISH', 'calm', 'over')
        return tonumber(redis.call('INFO', 'memory'):match('allocator_allocated:(%d+)'))";
    let server = start(&[]);
    let mut publisher = server.client();
    publisher.ok("CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0'");
    let mut flooded = subscriber(&server, &["SUBSCRIBE flood"]);
    let mut calm = subscriber(&server, &["SUBSCRIBE calm"]);
    let allocated = publisher.require(&["EVAL", FLOOD, "0"]).unwrap().integer();
    assert!(allocated < 100_000_000, "{allocated} bytes");
    assert!(flooded.read_to_close().len() < 20);
    assert_eq!(payload(&mut calm), "over");
    assert_eq!(publisher.info("client_output_buffer_limit_disconnections").integer(), 1);
}
