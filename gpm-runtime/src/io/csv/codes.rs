//! Signs that a column of numbers holds codes, whose text a real would lose.

use crate::math::LARGEST_EXACT;

use std::collections::HashMap;

pub fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// What the spelling of a column's numbers says of them.
pub enum CodeVerdict<'a> {
    Measurements,
    Codes,
    /// This cell looks like a code, and others look like measurements.
    InDoubt(&'a Numeral),
}

/// A number as the file has it.
pub struct Numeral {
    pub text: String,
    pub line: usize,
}

/// Which of `3.1`, `3.9` and `3.10` a column has. A count after a point passes through all three.
#[derive(Default)]
struct Section {
    has_first: bool,
    has_ninth: bool,
    tenth: Option<Numeral>,
}

/// What the numbers of one column have shown.
#[derive(Default)]
pub struct CodeSigns {
    /// The first that is like `007`, `10E1`, or a whole number with more digits than a real can hold.
    code: Option<Numeral>,
    /// Whether a whole number has a `+`.
    has_plus: bool,
    /// Whether a number that is no code has a decimal mark or an exponent.
    has_fractions: bool,
    /// Whether one is like `3.05` or `-3.5`, whose digits after the point are no count.
    has_true_fractions: bool,
    /// By the number before the point.
    sections: HashMap<u64, Section>,
}

/// Programs write a power of ten as `1e5`, `1E+05` or `1.0E5`, and not as `1E5` or `10e4`.
fn is_code_with_an_e(number: &str) -> bool {
    let Some((before, after)) = number.split_once(['e', 'E']) else { return false };
    are_digits(before) && are_digits(after) && (before.len() > 1 || number.contains('E'))
}

impl CodeSigns {
    pub fn add(&mut self, text: &str, line: usize) {
        let numeral = || Numeral { text: text.to_owned(), line };
        let digits = text.trim_start_matches(['+', '-']);
        let is_whole = are_digits(digits);
        let is_padded = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_long = is_whole && digits.len() > 15 && digits.parse().is_ok_and(|whole: f64| whole >= LARGEST_EXACT);
        if is_padded || is_long || is_code_with_an_e(text) {
            self.code.get_or_insert_with(numeral);
        } else {
            self.has_fractions |= !is_whole;
        }
        self.has_plus |= is_whole && text.starts_with('+');
        if is_whole || self.has_true_fractions {
            return;
        }

        let is_count = |count: &str| are_digits(count) && (count == "0" || !count.starts_with('0'));
        let parts = text.split_once('.').filter(|(_, count)| is_count(count));
        match parts.and_then(|(section, count)| Some((section.parse().ok()?, count))) {
            Some((section, "1")) => self.sections.entry(section).or_default().has_first = true,
            Some((section, "9")) => self.sections.entry(section).or_default().has_ninth = true,
            Some((section, "10")) => _ = self.sections.entry(section).or_default().tenth.get_or_insert_with(numeral),
            Some(_) => {}
            None => self.has_true_fractions = true,
        }
    }

    pub fn verdict(&self) -> CodeVerdict<'_> {
        if !self.has_fractions && (self.code.is_some() || self.has_plus) {
            return CodeVerdict::Codes;
        }
        let sections = self.sections.values().filter(|section| !self.has_true_fractions && section.tenth.is_some());
        if sections.clone().any(|section| section.has_first && section.has_ninth) {
            return CodeVerdict::Codes;
        }
        let doubtful = sections.filter(|section| section.has_first || section.has_ninth);
        let tenths = doubtful.filter_map(|section| section.tenth.as_ref());
        let first = tenths.chain(&self.code).min_by_key(|numeral| numeral.line);
        first.map_or(CodeVerdict::Measurements, CodeVerdict::InDoubt)
    }
}
