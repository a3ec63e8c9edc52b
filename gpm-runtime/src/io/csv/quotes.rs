//! Noticing a stray quotation mark. The parser pairs it with any later one, and the rows between become one cell.

/// The first cell of a row, as written, whose quotes span lines and do not close at the cell's end.
pub fn runaway_cell(row: &[u8], delimiter: u8, terminator: u8) -> Option<usize> {
    let mut rest = row;
    for column in 0.. {
        let mut length = 0;
        while rest.get(length) == Some(&b'"') {
            let Some(inside) = rest[length + 1..].iter().position(|&byte| byte == b'"') else { return Some(column) };
            length += inside + 2;
        }
        let (quoted, after) = rest.split_at(length);
        let end = after.iter().position(|&byte| byte == delimiter).unwrap_or(after.len());
        if quoted.contains(&terminator) && !after[..end].trim_ascii().is_empty() {
            return Some(column);
        }
        rest = after.get(end + 1..)?;
    }
    None
}
