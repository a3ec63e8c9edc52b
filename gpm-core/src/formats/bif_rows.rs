//! A quick reader for the rows of a BIF table as programs write them: `(yes, no) 0.1, 0.9;`.
//!
//! Such rows are most of a file. It gives up on anything else, which the lexer then reads or reports.

use super::bif_lexer::IS_PLAIN;

/// Up to this many digits are a whole number that a float holds exactly.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// A place in a text.
#[derive(Debug, Clone, Copy)]
pub struct RowCursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> RowCursor<'a> {
    /// The next byte, or 0 at the end.
    fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    fn skip_spaces(&mut self) {
        while self.peek().is_ascii_whitespace() {
            self.at += 1;
        }
    }

    /// Takes this mark, and the spaces after it.
    pub fn mark(&mut self, mark: u8) -> Option<()> {
        (self.peek() == mark).then(|| {
            self.at += 1;
            self.skip_spaces();
        })
    }

    pub fn word(&mut self) -> &'a str {
        let start = self.at;
        while IS_PLAIN[usize::from(self.peek())] {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    /// Appends digits to a whole number, and counts them.
    fn digits(&mut self, whole: &mut u64) -> usize {
        let start = self.at;
        while let digit @ b'0'..=b'9' = self.peek() {
            *whole = whole.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            self.at += 1;
        }
        self.at - start
    }

    /// A finite number with no sign.
    pub fn number(&mut self) -> Option<f64> {
        let start = self.at;
        let mut whole = 0;
        let places_before = Some(self.digits(&mut whole)).filter(|&places| places > 0)?;
        self.at += usize::from(self.peek() == b'.');
        let places_after = self.digits(&mut whole);
        if places_before + places_after <= EXACT_DIGITS && !IS_PLAIN[usize::from(self.peek())] {
            // Both are exact, so their quotient is correctly rounded (Clinger, 1990).
            return Some(whole as i64 as f64 / POWERS_OF_TEN[places_after]);
        }
        self.at = start;
        self.word().parse().ok().filter(|number: &f64| number.is_finite())
    }
}

#[test]
fn a_number_is_read_as_the_standard_library_reads_it() {
    let decimals = (0..20_000_u64).map(|n| format!("0.{}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (n % 64)));
    for text in decimals.chain(["1", "1.", "007.50", "1e-3", "2.5E-310", "123456789012345"].map(String::from)) {
        assert_eq!(RowCursor { text: &text, at: 0 }.number(), text.parse().ok(), "{text}");
    }
    for text in ["", ".", "-1", "1e999", "1.2.3", "NaN", "1x"] {
        assert_eq!(RowCursor { text, at: 0 }.number(), None, "{text}");
    }
}
