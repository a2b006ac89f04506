//! The settings, as the bus wants them.

use slotwise_cluster::packet::MAX_IP_LEN;
use slotwise_cluster::{Address, BUS_PORT_OFFSET, EndpointKind, MAX_LABEL_LEN, Options};
use slotwise_config::{EndpointType, Settings};

/// A century. Any longer means the same, and could overflow.
const MAX_NODE_TIMEOUT: u64 = 100 * 365 * 24 * 60 * 60 * 1000;

/// The port that the bus listens on, unless it would lie past the last one.
pub fn bus_port(settings: &Settings) -> Option<u16> {
    let port = if settings.tls_cluster { settings.tls_port } else { settings.port };
    match settings.cluster_port {
        0 => port.checked_add(BUS_PORT_OFFSET),
        given => Some(given),
    }
}

/// Refuses what a node could not announce: it goes into every other node's nodes.conf.
pub(crate) fn check_announcements(settings: &Settings) -> Result<(), (&'static str, String)> {
    let holds_only = |text: &Option<Vec<u8>>, most: usize, marks: &[u8]| {
        let fits = |byte: &u8| byte.is_ascii_alphanumeric() || marks.contains(byte);
        text.as_ref().is_none_or(|text| text.len() <= most && text.iter().all(fits))
    };
    let rules: [(_, _, _, &[u8]); 3] = [
        ("cluster-announce-ip", &settings.cluster_announce_ip, MAX_IP_LEN, b"-._:%"),
        ("cluster-announce-hostname", &settings.cluster_announce_hostname, MAX_LABEL_LEN, b"-."),
        (
            "cluster-announce-human-nodename",
            &settings.cluster_announce_human_nodename,
            MAX_LABEL_LEN,
            b"-._/",
        ),
    ];
    let mut broken =
        rules.into_iter().filter(|(_, text, most, marks)| !holds_only(text, *most, marks));
    broken.next().filter(|_| super::is_node(settings)).map_or(Ok(()), |(name, _, most, marks)| {
        let marks = marks.escape_ascii();
        Err((name, format!("it can hold at most {most} letters, digits and any of '{marks}'")))
    })
}

pub(super) fn of(settings: &Settings, bus_port: u16) -> Options {
    let text = |text: &Option<Vec<u8>>| {
        String::from_utf8_lossy(text.as_deref().unwrap_or_default()).into_owned()
    };
    let announced = |given: u16, real: u16| if given == 0 { real } else { given };
    let node_timeout = settings.cluster_node_timeout.min(MAX_NODE_TIMEOUT);
    let max_data_age = (node_timeout.saturating_mul(settings.cluster_replica_validity_factor))
        .saturating_add(settings.repl_ping_replica_period * 1000);
    Options {
        address: Address {
            ip: text(&settings.cluster_announce_ip),
            port: announced(settings.cluster_announce_port, settings.port),
            tls_port: announced(settings.cluster_announce_tls_port, settings.tls_port),
            bus_port: announced(settings.cluster_announce_bus_port, bus_port),
        },
        hostname: text(&settings.cluster_announce_hostname),
        name: text(&settings.cluster_announce_human_nodename),
        has_tls: settings.tls_cluster,
        node_timeout: node_timeout as i64,
        requires_full_coverage: settings.cluster_require_full_coverage,
        allows_replica_migration: settings.cluster_allow_replica_migration,
        migration_barrier: settings.cluster_migration_barrier,
        never_fails_over: settings.cluster_replica_no_failover,
        max_data_age: (settings.cluster_replica_validity_factor != 0)
            .then(|| max_data_age.try_into().unwrap_or(i64::MAX)),
        send_limit: settings.cluster_link_sendbuf_limit as usize,
        max_bulk_len: settings.proto_max_bulk_len,
    }
}

pub(super) fn endpoint_kind(settings: &Settings) -> EndpointKind {
    match settings.cluster_preferred_endpoint_type {
        EndpointType::Ip => EndpointKind::Ip,
        EndpointType::Hostname => EndpointKind::Hostname,
        EndpointType::Unknown => EndpointKind::Unknown,
    }
}
