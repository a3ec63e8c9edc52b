//! A first pass over a file, which tells its columns of reals from those of categories.

use gpm_core::wording::Count;

use super::cells::{clean, may_mean_missing};
use super::codes::{CodeSigns, CodeVerdict, Numeral, are_digits};
use super::rows::{Row, Rows};
use super::settings::ColumnType;
use crate::Error;
use crate::data::notation::Notation;

/// So many different whole numbers are categories, and so many different words may be marks among numbers.
pub const FEW: usize = 10;
/// A column is nearly all numbers if at most one cell in so many is a word.
const CELLS_FOR_A_STRAY: usize = 10;

/// Some of a column's cells.
#[derive(Default)]
struct Texts {
    count: usize,
    /// The first that differ, up to one more than `FEW`.
    distinct: Vec<String>,
}

impl Texts {
    fn add(&mut self, text: &str) {
        self.count += 1;
        if self.are_few() && !self.distinct.iter().any(|known| known == text) {
            self.distinct.push(text.to_owned());
        }
    }

    fn are_few(&self) -> bool {
        self.distinct.len() <= FEW
    }
}

/// A cell that is no number.
struct Stray {
    text: String,
    line: usize,
}

/// Why a column has no clear type.
struct Refusal {
    line: usize,
    why: String,
}

/// What the cells of one column have been.
#[derive(Default)]
struct Survey {
    /// Also those with a sign of their unit, such as `$5` or `12%`.
    numbers: Texts,
    /// The rest, but for those that people write for a gap.
    words: Texts,
    has_units: bool,
    /// Whether a number is written with more than digits and a sign.
    has_fractions: bool,
    /// How many are like `2.0`, as pandas writes the whole numbers of a column that has gaps.
    pointed: usize,
    code_signs: CodeSigns,
    first_stray: Option<Stray>,
}

/// Whether a text is a number but for a currency, a percent sign, a typographer's minus, or spaces between its thousands.
fn is_decorated_number(text: &str) -> bool {
    const DECORATIONS: [char; 11] = ['$', '€', '£', '¥', '%', '−', '\'', '’', ' ', '\u{a0}', '\u{202f}'];
    text.contains(DECORATIONS) && is_number(&text.replace(DECORATIONS, ""))
}

/// Under either decimal mark. Reading it will tell whether that is the file's.
fn is_number(text: &str) -> bool {
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    has_digit && (text.parse::<f64>().is_ok() || (text.contains([',', '.']) && Notation::may_be_number(text)))
}

impl Survey {
    fn add(&mut self, text: &str, line: usize) {
        if is_number(text) {
            self.code_signs.add(text, line);
            return self.add_number(text);
        }
        self.first_stray.get_or_insert_with(|| Stray { text: text.to_owned(), line });
        if is_decorated_number(text) {
            self.has_units = true;
            self.numbers.add(text);
        } else if !may_mean_missing(text) {
            self.words.add(text);
        }
    }

    fn add_number(&mut self, text: &str) {
        self.numbers.add(text);
        let digits = text.trim_start_matches(['+', '-']);
        if !are_digits(digits) {
            let whole = digits.strip_suffix(".0").or_else(|| digits.strip_suffix(",0"));
            self.pointed += usize::from(whole.is_some_and(are_digits));
            self.has_fractions = true;
        }
    }

    /// Whether a column of nothing but numbers is one of categories.
    fn are_numbers_states(&self) -> bool {
        let Self { numbers, .. } = self;
        if self.has_fractions {
            let do_recur = numbers.count > 2 * numbers.distinct.len();
            return self.pointed == numbers.count && numbers.are_few() && do_recur;
        }
        numbers.are_few()
    }

    /// Of a column of nothing but numbers.
    fn type_of_numbers(&self, name: &str) -> Result<ColumnType, Refusal> {
        match self.code_signs.verdict() {
            CodeVerdict::Codes => Ok(ColumnType::Categories),
            _ if self.are_numbers_states() => Ok(ColumnType::Categories),
            CodeVerdict::Measurements => Ok(ColumnType::Reals),
            CodeVerdict::InDoubt(Numeral { text, line }) => {
                let why = format!(
                    "`{text}` could be a code, which a number would not keep as it is written. Say \
                     `categories([{name:?}])` if `{name}` holds codes, or `reals([{name:?}])` if it holds measurements"
                );
                Err(Refusal { line: *line, why })
            }
        }
    }

    /// It refuses the first cell that is no number, if the column is likely to have been meant as numbers.
    fn inferred_type(&self, name: &str) -> Result<ColumnType, Refusal> {
        let Self { numbers, words, .. } = self;
        let Some(stray) = &self.first_stray else {
            return self.type_of_numbers(name);
        };
        let most_strays = ((numbers.count + words.count) / CELLS_FOR_A_STRAY).max(1);
        let is_nearly_all_numbers = words.count <= most_strays && words.count < numbers.count;
        // Such as readings, most of which are `below limit`.
        let has_marks_among_readings = !numbers.are_few() && words.are_few();
        let are_labels = self.has_units && numbers.are_few();
        if !are_labels && (is_nearly_all_numbers || has_marks_among_readings) {
            return Err(Refusal { line: stray.line, why: self.stray_text(name, stray) });
        }
        Ok(ColumnType::Categories)
    }

    fn stray_text(&self, name: &str, stray: &Stray) -> String {
        let text = &stray.text;
        let remedy = match is_decorated_number(text) {
            true => "Write it as in `-1234.5`".to_owned(),
            false => format!("Correct it or, if it means missing, say `missing([{text:?}])`"),
        };
        format!(
            "`{text}` is not a plain number, though `{name}` has {} like one. {remedy}. If the column holds categories, \
             say `categories([{name:?}])`",
            Count(self.numbers.count, "cell"),
        )
    }
}

/// The type of each of these columns. It reads the rest of the file.
pub fn infer_types(rows: &mut Rows<'_>, columns: &[usize]) -> Result<Vec<ColumnType>, Error> {
    let mut surveys: Vec<Survey> = columns.iter().map(|_| Survey::default()).collect();
    while let Some(row) = rows.advance()? {
        if row == Row::Empty {
            continue;
        }
        for (survey, &column) in surveys.iter_mut().zip(columns) {
            let text = clean(rows.records.text(column)?);
            if !rows.missing.has_text(text) && !rows.is_missing_number(text) {
                survey.add(text, rows.records.line());
            }
        }
    }
    let type_of = |(survey, &column): (&Survey, &usize)| {
        let inferred = survey.inferred_type(&rows.header()[column]);
        inferred.map_err(|Refusal { line, why }| Error::file(&rows.csv.path, Some((line, column + 1)), why))
    };
    surveys.iter().zip(columns).map(type_of).collect()
}
