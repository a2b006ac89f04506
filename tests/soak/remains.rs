//! What a server holds once its clients have left, and whether that grows from spell to spell.

use std::fs;
use std::path::Path;

use slotwise_testkit::Server;

struct Figure {
    name: &'static str,
    /// How much higher the last spells may leave it than the early ones.
    slack: usize,
}

/// Buffers that are kept for reuse go on finding new peaks, so memory has some slack.
const FIGURES: [Figure; 4] = [
    Figure { name: "KiB resident", slack: 16 << 10 },
    // The allocator's own count is exact, so it shows a leak long before the kernel's does.
    Figure { name: "KiB allocated besides the data", slack: 4 << 10 },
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
        client.ok("MEMORY PURGE");
        let [allocated, data] = ["allocator_allocated", "used_memory_dataset"]
            .map(|field| client.info(field).integer() as usize);
        let entries = |path: &Path| fs::read_dir(path).unwrap().count();
        let now = [
            server.memory("VmRSS") >> 10,
            (allocated - data) >> 10,
            entries(format!("/proc/{}/fd", server.pid()).as_ref()),
            entries(&home.join("appendonlydir")),
        ];
        self.0.push(now);
        let words = now.iter().zip(FIGURES).map(|(count, it)| format!("{count} {}", it.name));
        words.collect::<Vec<_>>().join(", ")
    }

    /// Names each figure whose median has grown from the second quarter of the spells to the last.
    pub fn growth(&self, server: &str) -> Vec<String> {
        let quarters: Vec<_> = self.0.chunks(self.0.len() / 4).collect();
        let grown = FIGURES.iter().enumerate().filter_map(|(index, Figure { name, slack })| {
            let [early, late] = [quarters[1], quarters[3]].map(|spells| {
                let mut sorted: Vec<_> = spells.iter().map(|spell| spell[index]).collect();
                sorted.sort_unstable();
                sorted[sorted.len() / 2]
            });
            let change = format!("{server}: {early} {name}, then {late}");
            println!("{change}");
            (late > early + slack).then_some(change)
        });
        grown.collect()
    }
}
