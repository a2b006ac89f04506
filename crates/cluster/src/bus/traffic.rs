//! What CLUSTER INFO, CLUSTER LINKS and INFO say of the links.

use slotwise_resp::Reply;

use super::Bus;
use crate::packet::Kind;
use crate::render::{Field, write_fields};

#[derive(Default)]
pub(super) struct Traffic {
    pub sent: [u64; Kind::ALL.len()],
    pub received: [u64; Kind::ALL.len()],
    /// How many links were closed for having too much to send.
    pub overflows: u64,
}

impl Bus {
    /// CLUSTER INFO.
    pub fn info_text(&self) -> String {
        let mut text = self.topology.info_text();
        for (way, counts) in [("sent", self.traffic.sent), ("received", self.traffic.received)] {
            for ((_, kind), count) in Kind::ALL.iter().zip(counts).filter(|(_, count)| *count > 0) {
                text += &format!("cluster_stats_messages_{kind}_{way}:{count}\r\n");
            }
            text += &format!("cluster_stats_messages_{way}:{}\r\n", counts.iter().sum::<u64>());
        }
        text + &format!("total_cluster_links_buffer_limit_exceeded:{}\r\n", self.traffic.overflows)
    }

    /// CLUSTER LINKS.
    pub fn write_links(&self, reply: &mut Reply) {
        let mut links = Vec::new();
        for node in self.topology.nodes() {
            let outbound = node.contact.outbound.filter(|_| node.is_connected);
            for (direction, link) in [("to", outbound), ("from", node.contact.inbound)] {
                links.extend(link.map(|link| (direction, &node.id, &self.links[&link])));
            }
        }
        reply.array(links.len());
        for (direction, node, link) in links {
            let fields = [
                ("direction", Field::Text(direction)),
                ("node", Field::Text(node.as_str())),
                ("create-time", Field::Number(link.created_at.0)),
                ("events", Field::Text(if link.unsent > 0 { "rw" } else { "r" })),
                ("send-buffer-allocated", Field::Number(link.unsent as i64)),
                ("send-buffer-used", Field::Number(link.unsent as i64)),
            ];
            write_fields(reply, &fields.map(Some));
        }
    }

    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    /// The bytes in the links' buffers.
    pub fn link_memory(&self) -> usize {
        self.links.values().map(|link| link.unsent + link.input.capacity()).sum()
    }

    pub fn reset_statistics(&mut self) {
        self.traffic = Traffic::default();
    }
}
