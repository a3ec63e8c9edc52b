//! The real numbers in a row.

use super::{Rows, SPACED_ADVICE};
use crate::Error;
use crate::evidence::LARGEST;
use crate::io::csv::cells::{clean, is_numeral};

impl Rows<'_> {
    /// Call once for each filled row from which numbers are read.
    pub fn note_decimal_marks(&mut self) {
        self.decimals.note_row(&self.records);
    }

    /// Whether a text is a number that `missing` spells in another way.
    pub fn is_missing_number(&self, text: &str) -> bool {
        self.missing.has_numbers() && self.decimals.value_of(text).is_some_and(|number| self.missing.has_number(number))
    }

    /// A cell of a filled row; NaN if it is missing.
    pub fn number(&mut self, column: usize) -> Result<f64, Error> {
        let text = clean(self.records.text(column)?);
        if self.missing.has_text(text) {
            return Ok(f64::NAN);
        }
        match self.decimals.value_of(text) {
            Some(number) if self.missing.has_number(number) => Ok(f64::NAN),
            Some(number) if number.abs() > LARGEST => {
                Err(self.error(column, format!("`{text}` is beyond the limit of {LARGEST:e}")))
            }
            Some(number) => self.decimals.note_read(text, &self.records, column).map(|()| number),
            None => {
                let advice = match is_numeral(text) {
                    true => {
                        "say which is the decimal mark with `decimal_mark`, and use the other only to group thousands"
                    }
                    false => "write it as in `-1234.5` or `1e-3`, or if it means missing, say so with `missing`",
                };
                let mut why = format!("`{text}` is not a number; {advice}");
                if self.could_be_spaced(text) {
                    why += &format!(". {SPACED_ADVICE}");
                }
                Err(self.bad_cell(column, why))
            }
        }
    }
}
