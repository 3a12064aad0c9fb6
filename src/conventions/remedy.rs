//! What the warning about a cut instruction file advises.

/// The budgets in bytes of one instruction file with its imports, and of all.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub file: usize,
    pub total: usize,
}

/// Says what becomes of the rest of a file that takes `wanted` bytes, and how to keep it whole.
///
/// `sharing` has the wants of all files that share the total, this one's too. It is empty for a
/// file that only its own budget binds.
pub fn for_cut(wanted: usize, sharing: &[usize], limits: Limits) -> String {
    let file = wanted.max(limits.file);
    // A larger budget of a file lets the others grow too.
    let total = sharing.iter().map(|&other| other.min(file)).sum();
    advise(Limits { file, total }, limits)
}

/// Like `for_cut`, for a rule. One that shares the total is sure of its room only if nothing is cut.
pub fn for_cut_rule(wanted: usize, sharing: &[usize], limits: Limits) -> String {
    let file = sharing.iter().copied().fold(wanted, usize::max);
    let total = sharing.iter().sum();
    advise(Limits { file, total }, limits)
}

/// Names the flags, with their values, of the budgets that bind.
fn advise(needed: Limits, limits: Limits) -> String {
    let mut flags = Vec::new();
    if needed.file > limits.file {
        flags.push(format!("--instruction-file-bytes {}", needed.file));
    }
    if needed.total > limits.total {
        flags.push(format!("--instruction-total-bytes {}", needed.total));
    }
    format!(
        "the rest is sent before the first write, as far as the total budget goes; to keep it \
         whole, shorten it or pass {}",
        flags.join(" ")
    )
}
