//! What the link says, word for word, and what it makes of replies that are wrong.

use slotwise_replication::link::{Fault, Greeting, Link, Progress};
use slotwise_replication::{ReplicationId, StreamPoint};
use slotwise_store::UnixMillis;

use crate::primary::{decode, encode};

const ID: &str = "0123456789012345678901234567890123456789";
/// The replies before that to PSYNC, for a replica with no password and no address.
const WELCOME: &str = "+PONG\r\n+OK\r\n+OK\r\n+OK\r\n";

fn offering() -> Greeting {
    let id = ReplicationId::parse(ID.as_bytes()).unwrap();
    Greeting { offer: Some(StreamPoint { id, offset: 100, db: 0 }), ..Greeting::default() }
}

fn hear(link: &mut Link, input: impl AsRef<[u8]>) -> Result<(), Fault> {
    let mut input = input.as_ref();
    while link.read(&mut input, UnixMillis(0))?.is_some() {}
    Ok(())
}

fn said(link: &mut Link) -> Vec<String> {
    decode(&link.take_output()).iter().map(|words| words.join(" ")).collect()
}

#[test]
fn the_greeting_says_all_that_was_set() {
    let greeting = Greeting {
        user: Some(b"copier".into()),
        password: Some(b"secret".into()),
        port: 7001,
        address: Some(b"replica.example".into()),
        hands_over: true,
        ..offering()
    };
    let mut link = Link::new(greeting, UnixMillis(0));
    hear(&mut link, "-NOAUTH\r\n+OK\r\n+OK\r\n+OK\r\n+OK\r\n-ERR unknown\r\n").unwrap();
    let expected = [
        "PING",
        "AUTH copier secret",
        "REPLCONF listening-port 7001",
        "REPLCONF ip-address replica.example",
        "REPLCONF capa eof capa psync2 capa slotwise",
        "REPLCONF version 9.0.0",
        &format!("PSYNC {ID} 101 FAILOVER"),
    ];
    assert_eq!(said(&mut link), expected);
}

#[test]
fn acknowledgements_come_each_second_and_when_what_was_asked_for_is_done() {
    let mut link = Link::new(offering(), UnixMillis(0));
    hear(&mut link, format!("{WELCOME}+CONTINUE\r\n")).unwrap();
    link.take_output();
    let say = |link: &mut Link, applied, synced, now| {
        link.speak(Progress { applied, synced }, UnixMillis(now));
        said(link).concat()
    };
    assert_eq!(say(&mut link, 100, None, 1), "REPLCONF ACK 100");
    hear(&mut link, encode(&["PING"])).unwrap();
    assert_eq!(say(&mut link, 114, None, 500), "");
    assert_eq!(say(&mut link, 114, Some(100), 1001), "REPLCONF ACK 114 FACK 100");
    hear(&mut link, encode(&["REPLCONF", "GETACK", "*"])).unwrap();
    assert!(link.owes_acknowledgement());
    assert_eq!(say(&mut link, 114, Some(100), 1002), "");
    assert_eq!(say(&mut link, 151, Some(100), 1003), "REPLCONF ACK 151 FACK 100");
    assert!(!link.owes_acknowledgement());
    assert_eq!(say(&mut link, 151, Some(151), 1004), "REPLCONF ACK 151 FACK 151");
}

#[test]
fn each_fault_names_its_cause() {
    let (full, stream) =
        (format!("{WELCOME}+FULLRESYNC {ID} 0\r\n"), format!("{WELCOME}+CONTINUE\r\n"));
    for (input, cause) in [
        ("HTTP/1.1 400 Bad\r\n".into(), "\"HTTP/1.1 400 Bad\" in place of the reply to PING"),
        ("-DENIED protected\r\n".into(), "refused PING: DENIED protected"),
        ("x".repeat(5000), "in place of a reply"),
        (format!("{WELCOME}-NOAUTH no\r\n"), "refused PSYNC: NOAUTH no; check masterauth"),
        (format!("{WELCOME}+FULLRESYNC short 0\r\n"), "in place of the reply to PSYNC"),
        (format!("{WELCOME}+FULLRESYNC {ID} -1\r\n"), "in place of the reply to PSYNC"),
        (format!("{full}$-1\r\n"), "in place of the length of a snapshot"),
        (format!("{full}$EOF:short\r\n"), "in place of the length of a snapshot"),
        (format!("{full}-ERR no\x1bspace\r\n"), "refused the snapshot: ERR no\\x1bspace"),
        (format!("{stream}+OK\r\n"), "in place of a command"),
        (format!("{stream}*1\r\n:1\r\n"), "expected '$', got ':'"),
        (format!("{stream}*1\r\n$3\r\nDELxx"), "in place of the end of a command"),
        (format!("{stream}*1\r\n$4\r\nEXEC\r\n"), "EXEC without MULTI"),
        (format!("{stream}{}", "*1\r\n$5\r\nMULTI\r\n".repeat(2)), "MULTI inside MULTI"),
        (format!("{stream}*2\r\n$6\r\nSELECT\r\n$2\r\n-1\r\n"), "the number of a database"),
        (format!("{stream}\rDEL key\r\n"), "in place of a command"),
    ] {
        let fault = hear(&mut Link::new(offering(), UnixMillis(0)), &input).unwrap_err();
        assert!(fault.to_string().contains(cause), "{input:?} gave: {fault}");
    }
    let mut fresh = Link::new(Greeting::default(), UnixMillis(0));
    assert!(hear(&mut fresh, stream).is_err(), "nothing was offered, so nothing can continue");
}
