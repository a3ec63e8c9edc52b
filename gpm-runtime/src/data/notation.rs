//! How numbers are written in a column of categories.

use super::matching::is_grouped;

/// How a text is read as a number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Notation {
    /// As Rust does.
    #[default]
    Plain,
    /// With a decimal point, and perhaps commas between thousands.
    Point,
    /// With a decimal comma, and perhaps points between thousands.
    Comma,
    /// Either of those could be meant, so a text with a mark is not read.
    #[cfg_attr(not(feature = "csv"), expect(dead_code))]
    InDoubt,
}

impl Notation {
    pub fn value_of(self, text: &str) -> Option<f64> {
        let (mark, grouping) = match self {
            Self::Plain => return text.parse().ok(),
            Self::InDoubt => return text.parse().ok().filter(|_| !text.contains('.')),
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        if fraction.contains(grouping) || (whole.contains(grouping) && !is_grouped(whole, grouping)) {
            return None;
        }
        text.replace(grouping, "").replacen(',', ".", 1).parse().ok()
    }

    /// Whether a text is a number under either decimal mark.
    pub fn may_be_number(text: &str) -> bool {
        [Self::Point, Self::Comma].iter().any(|notation| notation.value_of(text).is_some())
    }
}
