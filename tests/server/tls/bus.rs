//! The cluster bus's port.

use slotwise_testkit::{Port, Value};

use super::{Site, Tls, config};

#[test]
fn tls_cluster_holds_for_the_very_next_connection() {
    let bus = Port::reserve().unwrap();
    let port = bus.address().port().to_string();
    let site = Site::start(&["--cluster-enabled", "yes", "--cluster-port", &port]);
    for (value, is_tls) in [("yes", true), ("no", false), ("yes", true)] {
        assert_eq!(site.set(&["tls-cluster", value]), Value::ok());
        let Tls(mut stream) = Tls::connect(bus.address(), &config(&site.files, Some("client")));
        assert_eq!(stream.conn.complete_io(&mut stream.sock).is_ok(), is_tls, "with {value}");
    }
}
