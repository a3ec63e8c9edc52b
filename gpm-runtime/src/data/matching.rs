//! Finding a model's variables and states in text that people wrote.

use std::collections::HashMap;

use gpm_core::ir::Variable;
use gpm_core::wording::{Quoted, near_miss};

use crate::schema::Schema;

/// A name without letter case, in which spaces, hyphens and underscores are alike.
pub fn folded(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || c == '_' || c == '-').filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect::<Vec<_>>().join("_")
}

/// The one column called `name`, or failing that the one whose name differs only as [`folded`] ignores and is not that
/// of another variable.
pub fn find_column(name: &str, columns: &[&str], schema: &Schema) -> Result<usize, String> {
    let matching =
        |is: &dyn Fn(&str) -> bool| (0..columns.len()).filter(|&column| is(columns[column])).collect::<Vec<_>>();
    let mut found = matching(&|column| column == name);
    if found.is_empty() {
        let wanted = folded(name);
        found = matching(&|column| folded(column) == wanted && schema.get(column).is_none());
        let rival = schema
            .model
            .variables
            .iter()
            .find(|other| !found.is_empty() && *other.name != *name && folded(&other.name) == wanted);
        if let Some(rival) = rival.filter(|rival| !columns.contains(&&*rival.name)) {
            return Err(format!(
                "the column `{}` could be `{name}` or `{}`; spell it exactly",
                columns[found[0]], rival.name
            ));
        }
    }
    match found[..] {
        [column] => Ok(column),
        [] => {
            let guess = near_miss(name, columns.iter().copied())
                .map(|meant| format!(" (is it `{meant}`?)"))
                .unwrap_or_default();
            Err(format!(
                "there is no column `{name}`{guess}; the columns are {}. If it is never observed, name it as hidden",
                Quoted(columns)
            ))
        }
        [first, second, ..] => Err(format!("columns {} and {} are both called `{name}`", first + 1, second + 1)),
    }
}

/// Reads a variable's states as they are named or, where only one state fits, as spreadsheets and people respell them.
pub struct StateReader {
    exact: HashMap<String, u32>,
    /// `None` where several states are spelt alike.
    respelt: HashMap<String, Option<u32>>,
}

/// Lower case; a number in one canonical form, so that `1.0` and `01` are `1`.
fn respelt(text: &str) -> String {
    text.trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.abs() < 1e15)
        .map_or_else(|| text.trim().to_lowercase(), |number| number.to_string())
}

impl StateReader {
    pub fn new(variable: &Variable) -> Self {
        let exact: HashMap<_, _> = variable.states().iter().map(|state| state.to_string()).zip(0..).collect();
        let mut alike = HashMap::new();
        for (name, &state) in &exact {
            alike.entry(respelt(name)).and_modify(|shared| *shared = None).or_insert(Some(state));
        }
        if let Some(yes) = variable.states().index_of_true().map(|state| state as u32) {
            alike.extend(
                [("1", yes), ("yes", yes), ("0", 1 - yes), ("no", 1 - yes)]
                    .map(|(name, state)| (name.to_owned(), Some(state))),
            );
        }
        Self { exact, respelt: alike }
    }

    pub fn read_exactly(&self, text: &str) -> Option<u32> {
        self.exact.get(text).copied()
    }

    pub fn read(&self, text: &str) -> Option<u32> {
        self.read_exactly(text).or_else(|| *self.respelt.get(&respelt(text))?)
    }
}
