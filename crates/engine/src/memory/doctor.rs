//! The text of MEMORY DOCTOR.

use super::Figures;

const MIB: usize = 1 << 20;
/// Below this `used_memory`, fixed costs swamp every ratio.
const LEAST_USED: usize = 5 * MIB;
/// A finding concerns at least so many bytes, and one part in so many of `used_memory`.
const LEAST_BYTES: usize = 10 * MIB;
const LEAST_SHARE: usize = 10;

pub(super) fn diagnose(figures: &Figures, is_defragmenting: bool) -> String {
    if figures.used < LEAST_USED {
        return "The server is empty or uses very little memory: there is nothing to judge.\n"
            .into();
    }
    let fall = figures.peak - figures.used;
    let findings = [
        (
            if fall > figures.used / 2 { fall as i64 } else { 0 },
            "more were in use at the peak. Plan the machine's memory for the peak.",
        ),
        (
            figures.allocator_fragmentation().bytes,
            match is_defragmenting {
                true => {
                    "lie unused in partly filled pages. If that lasts, lower \
                     active-defrag-ignore-bytes or raise active-defrag-cycle-max."
                }
                false => {
                    "lie unused in partly filled pages. CONFIG SET activedefrag yes wins them back."
                }
            },
        ),
        (
            figures.allocator_reserve().bytes,
            "are kept by the allocator. Its free pages go back within seconds, or with MEMORY PURGE.",
        ),
        (
            figures.clients as i64,
            "are in the buffers of connections. CLIENT LIST shows whose, and maxmemory-clients \
             limits them.",
        ),
    ];
    let least = LEAST_BYTES.max(figures.used / LEAST_SHARE) as i64;
    let lines = findings.into_iter().filter(|(bytes, _)| *bytes >= least);
    let report: String =
        lines.map(|(bytes, what)| format!("* {} MiB {what}\n", bytes / MIB as i64)).collect();
    if report.is_empty() { "No memory problems were found.\n".into() } else { report }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_large_is_reported() {
        let well = Figures { used: 200 * MIB, peak: 250 * MIB, ..Figures::default() };
        let report = |figures| diagnose(&figures, false);
        assert!(report(Figures::default()).contains("very little memory"));
        assert!(report(Figures { slab_waste: 19 * MIB, ..well }).starts_with("No memory problems"));
        assert!(
            report(Figures { slab_waste: 20 * MIB, ..well }).starts_with("* 20 MiB lie unused")
        );
        let both = report(Figures { peak: 400 * MIB, clients: 50 * MIB, ..well });
        assert!(
            both.starts_with("* 200 MiB more") && both.contains("\n* 50 MiB are in the buffers")
        );
    }
}
