//! Cutting a line of CSV into cells, as RFC 4180 has it. A quotation mark is special only at the start of a cell, and what
//! follows a closing one is more of the cell.

use std::ops::{Index, Range};

/// A record has so many spare bytes after its last cell, so that any cell can be read as one wide number.
pub const PADDING: usize = 16;

/// The cells of one row, without their quotation marks.
#[derive(Debug, Default)]
pub struct Record {
    /// Each cell is followed by one byte that is no part of it.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

/// The bytes that end a cell and a record.
#[derive(Debug, Clone, Copy)]
pub struct Separators {
    pub delimiter: u8,
    pub terminator: u8,
}

/// A bit for each of 64 bytes, which is set where it is one of the `wanted`.
#[inline(always)]
fn find<const N: usize>(chunk: &[u8; 64], wanted: [u8; N]) -> u64 {
    let mut marks = [0; 64];
    for (mark, byte) in marks.iter_mut().zip(chunk) {
        *mark = wanted.iter().fold(0, |mark, wanted| mark | u8::from(byte == wanted));
    }
    // The product gathers the low bit of each of eight bytes in the highest byte.
    let of_word = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    marks.as_chunks().0.iter().rev().fold(0, |bits, word| bits << 8 | of_word(word))
}

impl Record {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// The cells, with a byte after each and [`PADDING`] more.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where a cell lies among those.
    #[inline]
    pub fn range(&self, column: usize) -> Option<Range<usize>> {
        let start = self.ends.get(column.wrapping_sub(1)).map_or(0, |end| end + 1);
        Some(start..*self.ends.get(column)?)
    }

    pub fn get(&self, column: usize) -> Option<&[u8]> {
        Some(&self.bytes[self.range(column)?])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|column| &self[column])
    }

    /// Whether some cell has this byte.
    pub fn contains(&self, byte: u8) -> bool {
        self.bytes.contains(&byte) && self.iter().any(|cell| cell.contains(&byte))
    }

    /// Becomes the line that `text` starts with, if that has no quotation mark and does not end near the end of the text.
    /// Gives its length, with its terminator.
    pub fn read_plain(&mut self, text: &[u8], Separators { delimiter, terminator }: Separators) -> Option<usize> {
        self.clear();
        for (number, chunk) in text.as_chunks::<64>().0.iter().enumerate() {
            let stop = find(chunk, [terminator, b'"']).trailing_zeros() as usize;
            let mut delimiters = find(chunk, [delimiter]) & !u64::MAX.unbounded_shl(stop as u32);
            self.ends.extend((0..delimiters.count_ones()).map(|_| {
                let offset = delimiters.trailing_zeros() as usize;
                delimiters &= delimiters - 1;
                64 * number + offset
            }));
            if let Some(&last) = chunk.get(stop) {
                let length = 64 * number + stop;
                self.ends.push(length);
                self.bytes.extend_from_slice(text.get(..length + PADDING)?);
                return (last == terminator && last != delimiter).then_some(length + 1);
            }
        }
        None
    }

    /// Becomes the record that `text` starts with, and gives its length. `None` if the text stops short of its end, unless the
    /// text `is_last`.
    pub fn read(&mut self, text: &[u8], separators: Separators, is_last: bool) -> Option<usize> {
        let Separators { delimiter, terminator } = separators;
        self.clear();
        let mut rest = text;
        loop {
            let mut is_reopened = false;
            while let [b'"', inside @ ..] = rest {
                // Two marks in a row stand for one.
                self.bytes.extend(is_reopened.then_some(b'"'));
                is_reopened = true;
                let length = inside.iter().position(|&byte| byte == b'"').unwrap_or(inside.len());
                self.bytes.extend_from_slice(&inside[..length]);
                rest = inside.get(length + 1..).unwrap_or_default();
            }
            let length = rest.iter().position(|&byte| byte == delimiter || byte == terminator);
            self.bytes.extend_from_slice(&rest[..length.unwrap_or(rest.len())]);
            self.ends.push(self.bytes.len());
            self.bytes.push(0);
            let consumed = match length {
                Some(length) if rest[length] == delimiter => {
                    rest = &rest[length + 1..];
                    continue;
                }
                Some(length) => Some(text.len() - rest.len() + length + 1),
                None => is_last.then_some(text.len()),
            };
            self.bytes.extend([0; PADDING]);
            return consumed;
        }
    }
}

impl Index<usize> for Record {
    type Output = [u8];

    fn index(&self, column: usize) -> &[u8] {
        self.get(column).expect("the record has this column")
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn any_text_is_cut_as_the_csv_crate_cuts_it() {
        let separators = Separators { delimiter: b',', terminator: b'\n' };
        let mut random = crate::support::parallel::stream(0, 0);
        for trial in 0..3000 {
            let letters: &[u8] =
                if trial % 2 == 0 { b"a,\"\"\n \r" } else { b"aaaaaaaaaaaaaaaaaaaabbbbbbbb,,,,,,,,,,\n" };
            let length = random.random_range(1..300);
            let text: Vec<_> = (0..length).map(|_| letters[random.random_range(0..letters.len())]).collect();
            let mut builder = csv::ReaderBuilder::new();
            builder.has_headers(false).flexible(true).terminator(csv::Terminator::Any(b'\n'));

            let mut rest = &text[..];
            let mut record = Record::default();
            for expected in builder.from_reader(&text[..]).byte_records() {
                rest = &rest[rest.iter().take_while(|&&byte| byte == b'\n').count()..];
                let length = record.read_plain(rest, separators).or_else(|| record.read(rest, separators, true));
                rest = &rest[length.unwrap()..];
                assert!(record.iter().eq(expected.unwrap().iter()), "in {:?}", String::from_utf8_lossy(&text));
            }
            assert!(rest.iter().all(|&byte| byte == b'\n'));
        }
    }
}
