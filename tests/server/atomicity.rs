//! What applications build on transactions and scripts, with many clients and keys on all shards.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use slotwise_testkit::{Client, Value, wait_until};

use crate::{SPREAD, crowd, start};

const CLIENTS: usize = 8;

fn load(client: &mut Client, script: &str) -> String {
    client.require(&["SCRIPT", "LOAD", script]).unwrap().text().to_owned()
}

/// Runs `commands` as one block, and gives the reply to EXEC.
fn block(client: &mut Client, commands: &[&str]) -> Value {
    client.pipeline([&["MULTI"], commands, &["EXEC"]].concat()).pop().unwrap()
}

/// Writes absolute balances, so any change that WATCH misses changes the total.
fn transfer_by_watch(client: &mut Client, from: &str, to: &str, amount: i64) {
    loop {
        let read = client.pipeline([format!("WATCH {from} {to}"), format!("MGET {from} {to}")]);
        let [source, target] = [0, 1].map(|index| read[1].items()[index].integer());
        let debit = format!("SET {from} {}", source - amount);
        if !block(client, &[&debit, &format!("SET {to} {}", target + amount)]).is_nil() {
            return;
        }
    }
}

#[test]
fn transfers_by_watch_by_block_and_by_script_keep_the_total() {
    const TRANSFER: &str = "local from, to = redis.call('GET', X[1]), redis.call('GET', X[2]) \
        redis.call('SET', X[1], from - ARGV[3]) redis.call('SET', X[2], to + ARGV[3])";
    let server = start(&[]);
    let mut bank = server.client();
    bank.ok("MSET a 1000 b 1000 c 1000 d 1000");
    let [narrow, wide] = ["KEYS", "ARGV"].map(|list| load(&mut bank, &TRANSFER.replace('X', list)));
    let balances = |client: &mut Client| -> Vec<i64> {
        client.call("MGET b c d a").items().iter().map(Value::integer).collect()
    };
    let changes = crowd(&server, CLIENTS, |number, client| {
        let (mut rng, mut change) = (fastrand::Rng::with_seed(number as u64), [0; 4]);
        for _ in 0..100 {
            let (source, amount) = (rng.usize(..4), rng.i64(1..50));
            let target = (source + rng.usize(1..4)) % 4;
            let (from, to) = (SPREAD[source], SPREAD[target]);
            let arguments = format!("{from} {to} {amount}");
            match rng.u8(..5) {
                0 => _ = client.call(&format!("EVALSHA {narrow} 2 {from} {to} {arguments}")),
                1 => _ = client.call(&format!("EVALSHA {wide} 0 {arguments}")),
                2 => {
                    let debit = format!("DECRBY {from} {amount}");
                    block(client, &[&debit, &format!("INCRBY {to} {amount}")]);
                }
                _ => transfer_by_watch(client, from, to, amount),
            }
            change[source] -= amount;
            change[target] += amount;
            assert_eq!(balances(client).iter().sum::<i64>(), 4000);
        }
        change
    });
    let expected = [0, 1, 2, 3].map(|at| 1000 + changes.iter().map(|one| one[at]).sum::<i64>());
    assert_eq!(balances(&mut bank), expected);
}

#[test]
fn a_flash_sale_sells_exactly_its_stock() {
    const BUY: &str = "if tonumber(redis.call('GET', KEYS[1])) < 1 then return false end \
        return {redis.call('DECR', KEYS[1]), redis.call('RPUSH', KEYS[2], ARGV[1])}";
    let server = start(&[]);
    let mut shop = server.client();
    shop.ok("SET a 1000");
    let buy = load(&mut shop, BUY);
    let buy_by_watch = |client: &mut Client, order: &str| loop {
        if client.pipeline(["WATCH a", "GET a"])[1].integer() < 1 {
            return false;
        }
        if !block(client, &["DECR a", &format!("RPUSH b {order}")]).is_nil() {
            return true;
        }
    };
    let bought = crowd(&server, CLIENTS, |number, client| {
        let orders = (0..).map(|turn| format!("{number}-{turn}"));
        let sold = orders.take_while(|order| match number % 2 {
            0 => !client.call(&format!("EVALSHA {buy} 2 a b {order}")).is_nil(),
            _ => buy_by_watch(client, order),
        });
        sold.map(Value::bulk).collect::<Vec<_>>()
    });
    let (bought, recorded) = (bought.concat(), shop.call("LRANGE b 0 -1"));
    assert_eq!((bought.len(), recorded.items().len()), (1000, 1000));
    assert_eq!(BTreeSet::from_iter(&bought), BTreeSet::from_iter(recorded.items()));
    assert_eq!(shop.call("GET a").integer(), 0);
}

#[test]
fn a_lock_with_a_renewing_watchdog_never_has_two_holders() {
    const IF_HELD: &str = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end";
    let server = start(&[]);
    let mut admin = server.client();
    let renew = load(&mut admin, &format!("{IF_HELD} return redis.call('EXPIRE', KEYS[1], 600)"));
    let release = load(&mut admin, &format!("{IF_HELD} return redis.call('DEL', KEYS[1])"));
    let holders = AtomicUsize::new(0);
    crowd(&server, CLIENTS, |number, client| {
        let mut watchdog = server.client();
        for turn in 0..15 {
            let lock = format!("1 a {number}-{turn}");
            let take = format!("SET a {number}-{turn} NX EX 300");
            wait_until("the lock is free", || !client.call(&take).is_nil());
            assert_eq!(holders.fetch_add(1, SeqCst), 0);
            let count = client.call("INCRBY b 0").integer();
            assert_eq!(watchdog.call(&format!("EVALSHA {renew} {lock}")).integer(), 1);
            assert!(client.call("TTL a").integer() > 300);
            client.ok(&format!("SET b {}", count + 1));
            holders.fetch_sub(1, SeqCst);
            // Now and then the holder dies, and the lease runs out.
            let end =
                if turn % 5 == 0 { "PEXPIRE a 2" } else { &format!("EVALSHA {release} {lock}") };
            assert_eq!(client.call(end).integer(), 1);
            if turn % 5 == 0 {
                let token = Value::bulk(format!("{number}-{turn}"));
                wait_until("the lease is over", || client.call("GET a") != token);
            }
            assert_eq!(watchdog.call(&format!("EVALSHA {renew} {lock}")).integer(), 0);
        }
    });
    assert_eq!(admin.call("GET b").integer(), 15 * CLIENTS as i64);
}

#[test]
fn expiry_trips_a_watch_unless_it_came_first() {
    let server = start(&[]);
    let (mut client, mut other) = (server.client(), server.client());
    for (setup, probe) in [
        (["SET a 1", "PEXPIRE a 30"], "EXISTS a"),
        (["HSET a x 1 y 2", "HPEXPIRE a 30 FIELDS 1 x"], "HEXISTS a x"),
    ] {
        // The watch must begin after the deadline is set, and before it passes.
        wait_until("a live key is watched", || {
            let replies =
                client.pipeline(["UNWATCH", "DEL a", setup[0], setup[1], "WATCH a", probe]);
            replies[5].integer() == 1
        });
        wait_until("it has expired", || other.call(probe).integer() == 0);
        assert_eq!(block(&mut client, &["PING"]), Value::NilArray);
        client.ok("WATCH a");
        assert_eq!(block(&mut client, &["PING"]).items().len(), 1);
    }
}

#[test]
fn only_a_block_that_needs_several_shards_at_once_takes_a_loan() {
    let server = start(&[]);
    let mut client = server.client();
    let mut loans_for = |watch: &str, commands: &[&str]| {
        let loans = |client: &mut Client| client.info("total_loans").integer();
        let (first, before) = (loans(&mut client), loans(&mut client));
        client.ok(watch);
        assert_eq!(block(&mut client, commands).items().len(), commands.len());
        // INFO takes a loan itself.
        loans(&mut client) - before - (before - first)
    };
    assert_eq!(loans_for("UNWATCH", &["INCR a", "EXPIRE a 900", "MSET b 1 c 2", "MGET a d"]), 0);
    assert_eq!(loans_for("UNWATCH", &["INCR a", "RENAME b c"]), 1);
    assert_eq!(loans_for("WATCH d", &["INCR a"]), 1);
}

#[test]
fn info_counts_narrow_and_wide_runs() {
    let server = start(&[]);
    let mut client = server.client();
    let declared = load(&mut client, "return redis.call('INCR', KEYS[1])");
    let undeclared = load(&mut client, "return redis.call('INCR', ARGV[1])");
    let runs = |client: &mut Client| {
        ["total_narrow_script_runs", "total_wide_script_runs"]
            .map(|name| client.info(name).integer())
    };
    client.pipeline(SPREAD.map(|key| format!("EVALSHA {declared} 1 {key}")));
    assert_eq!(client.call(&format!("EVALSHA {undeclared} 1 a b")).integer(), 2);
    assert_eq!(runs(&mut client), [4, 1]);

    client.ok("CONFIG SET lua-declared-keys-only yes");
    assert_eq!(client.call(&format!("EVALSHA {undeclared} 1 a a")).integer(), 2);
    assert!(
        client.call(&format!("EVALSHA {undeclared} 1 a b")).error().contains("did not declare")
    );
    assert_eq!(runs(&mut client), [6, 1]);
}
