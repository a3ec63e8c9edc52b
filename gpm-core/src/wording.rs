//! Pieces that messages share.

use core::fmt;

/// Shows items as `` `a`, `b`, `c` ``, cut short where the list would drown the message.
#[derive(Debug, Clone, Copy)]
pub struct Quoted<I>(pub I);

impl<I: Clone + IntoIterator<Item: fmt::Display>> fmt::Display for Quoted<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 40;
        let mut items = self.0.clone().into_iter();
        for (position, item) in items.by_ref().take(SHOWN).enumerate() {
            write!(f, "{}`{item}`", if position == 0 { "" } else { ", " })?;
        }
        match items.count() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

/// Shows a count with its noun: `1 state`, `3 states`.
#[derive(Debug, Clone, Copy)]
pub struct Count(pub usize, pub &'static str);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.0, self.1, if self.0 == 1 { "" } else { "s" })
    }
}

/// Shows an amount of memory in binary units.
#[derive(Debug, Clone, Copy)]
pub struct Bytes(pub f64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 1024.0 {
            return write!(f, "{} bytes", self.0);
        }
        let mut amount = self.0;
        for unit in ["KiB", "MiB", "GiB", "TiB"] {
            amount /= 1024.0;
            if amount < 1024.0 {
                return write!(f, "{amount:.1} {unit}");
            }
        }
        write!(f, "{:.1e} bytes", self.0)
    }
}

/// The candidate that `name` is most likely a slip for.
#[cfg(feature = "std")]
pub fn near_miss<T: core::ops::Deref<Target = str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    // Every one-letter name is one edit from every other.
    let reach = if length < 2 { 0 } else { (length / 3).clamp(1, 4) };
    candidates
        .into_iter()
        .filter(|candidate| length <= 256 && candidate.chars().count().abs_diff(length) <= reach)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= reach)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// A probability as a bar of up to `width` characters, in eighths.
#[cfg(feature = "std")]
pub fn bar(probability: f64, width: usize) -> String {
    let eighths = (probability * 8.0 * width as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
