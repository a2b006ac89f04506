//! What a server holds once its clients have left, and whether that grows from spell to spell.

use std::fs;
use std::path::Path;

use slotwise_testkit::Server;

struct Figure {
    name: &'static str,
    /// How much higher the last spells may leave it than the early ones.
    slack: usize,
}

const FIGURES: [Figure; 5] = [
    Figure { name: "KiB resident", slack: 8 << 10 },
    // The allocator's own count is exact, so it shows a leak long before the kernel's does.
    Figure { name: "KiB allocated besides the data", slack: 1 << 10 },
    // What is counted and never discounted takes room from the data, and shows in neither.
    Figure { name: "KiB counted for clients", slack: 64 },
    Figure { name: "descriptors", slack: 0 },
    Figure { name: "files of the AOF", slack: 0 },
];

/// The figures of one server after each spell.
#[derive(Default)]
pub struct Remains(Vec<[usize; FIGURES.len()]>);

impl Remains {
    /// Notes the figures, and gives them as text.
    pub fn measure(&mut self, server: &Server, home: &Path) -> String {
        let mut client = server.client();
        let links = usize::from(client.info("role").text() == "slave");
        client.wait_for_info("connected_clients", 1 + links);
        // Buffers that are kept for reuse go on finding new peaks, which would pass for a leak.
        client.ok("MEMORY PURGE");
        // A change of settings waits for every core, so each has purged by then.
        client.ok("CONFIG SET timeout 0");
        let stats = client.call("MEMORY STATS");
        let [allocated, data, clients] = ["allocator.allocated", "dataset.bytes", "clients.normal"]
            .map(|name| {
                let found = stats.items().chunks(2).find(|pair| pair[0].text() == name);
                found.unwrap()[1].integer() as usize
            });
        let entries = |path: &Path| fs::read_dir(path).unwrap().count();
        let now = [
            server.memory("VmRSS") >> 10,
            (allocated - data) >> 10,
            clients >> 10,
            entries(format!("/proc/{}/fd", server.pid()).as_ref()),
            entries(&home.join("appendonlydir")),
        ];
        self.0.push(now);
        let words = now.iter().zip(FIGURES).map(|(count, it)| format!("{count} {}", it.name));
        words.collect::<Vec<_>>().join(", ")
    }

    /// Names each figure that is higher after every spell of the last quarter than after any of the
    /// second. A leak does that, and what has merely yet to be freed or closed does not.
    pub fn growth(&self, server: &str) -> Vec<String> {
        let quarters: Vec<_> = self.0.chunks(self.0.len() / 4).collect();
        let grown = FIGURES.iter().enumerate().filter_map(|(index, Figure { name, slack })| {
            let early = quarters[1].iter().map(|spell| spell[index]).max().unwrap();
            let late = quarters[3].iter().map(|spell| spell[index]).min().unwrap();
            let change = format!("{server}: at most {early} {name}, then at least {late}");
            println!("{change}");
            (late > early + slack).then_some(change)
        });
        grown.collect()
    }
}
