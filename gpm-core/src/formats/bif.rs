//! The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and aGrUM write it.

use foldhash::HashMap;

use super::assembly::Assembly;
use super::bif_lexer::{Kind, Lexer, Token};
use super::bif_rows::RowCursor;
use super::writing::{Written, list, numbers};
use super::zero_rows::is_blank;
use super::{Flaw, table_entry};
use crate::Error;
use crate::definition::Definition;
use crate::family::{entries, states_at};
use crate::ir::{Family, Variable, VariableId};
use crate::row::{Fault, ROUNDED_TOLERANCE, settle_row};
use crate::wording::Count;

/// Values that are read before the whole file is known to be within the limits.
const READ_AT_ONCE: usize = 1 << 22;
/// Values of a table that there is room for before any is read.
const ROOM_AT_FIRST: usize = 1 << 12;

pub fn parse(text: &str, name: &str) -> Result<Definition, Flaw> {
    let mut reader = Reader::default();
    let mut lexer = Lexer::starting_at(text, 0)?;
    // A table that comes before one of its variables is read last, and so is each from the first large one on.
    let (mut put_off, mut is_large) = (Vec::new(), false);
    while lexer.next.kind != Kind::End {
        match lexer.take()? {
            keyword if keyword.is("network") => skip_block(&mut lexer)?,
            keyword if keyword.is("variable") => reader.variable(&mut lexer)?,
            keyword if keyword.is("probability") => {
                let (at, scope) = (lexer.next.at, reader.scope(&mut lexer).ok());
                is_large |=
                    scope.as_ref().is_some_and(|scope| reader.all.size(scope) > READ_AT_ONCE - reader.all.entries);
                if let (Some(scope), false) = (scope, is_large) {
                    reader.announce(&scope, at)?;
                    reader.table(&mut lexer, scope, at)?;
                } else {
                    reader.all.count_names(1, at)?;
                    put_off.push(at);
                    skip_block(&mut lexer)?;
                }
            }
            other => return Err(other.unexpected("`network`, `variable` or `probability`")),
        }
    }
    if reader.all.variables_at.is_empty() {
        return Err(lexer.next.unexpected("a `variable`"));
    }
    for reads in [false, true] {
        for &at in &put_off {
            let mut lexer = Lexer::starting_at(text, at)?;
            let scope = reader.scope(&mut lexer).map_err(|miss| reader.explain(miss))?;
            if reads { reader.table(&mut lexer, scope, at)? } else { reader.announce(&scope, at)? }
        }
    }
    reader.all.finish(name, 0)
}

pub fn write(network: &Written<'_>) -> Result<String, Error> {
    network.check_names("BIF", |c| c != '"')?;
    let spelt = |name: &str| match !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
        true => name.to_owned(),
        false => format!("\"{name}\""),
    };
    let (model, mut text) = (network.model, format!("network {} {{\n}}\n", network.title()));
    for variable in &model.variables {
        let (name, states) = (spelt(&variable.name), variable.states().iter().map(|state| spelt(&state.to_string())));
        text +=
            &format!("variable {name} {{\n  type discrete [ {} ] {{ {} }};\n}}\n", states.len(), list(states, ", "));
    }
    for factor in &model.factors {
        let ((child, parents), table) = (network.arrow(factor, "BIF")?, network.table(factor)?);
        let bar = if parents.is_empty() { "" } else { " | " };
        let names = parents.iter().map(|&parent| spelt(model.name_of(parent)));
        text += &format!("probability ( {}{bar}{} ) {{\n", spelt(model.name_of(child)), list(names, ", "));
        let cards = network.cards(parents);
        for (row, values) in table.chunks(network.card(child)).enumerate() {
            let states = parents.iter().zip(states_at(row, &cards));
            let states = states.map(|(&id, state)| spelt(&model.variables[id].states().name(state).to_string()));
            let head = if parents.is_empty() { "table".to_owned() } else { format!("({})", list(states, ", ")) };
            text += &format!("  {head} {};\n", numbers(values, ", "));
        }
        text += "}\n";
    }
    Ok(text)
}

/// Skips a heading and its braces.
fn skip_block(lexer: &mut Lexer<'_>) -> Result<(), Flaw> {
    while !lexer.accept("{")? {
        if lexer.next.kind == Kind::End || lexer.next.is("}") || lexer.next.is(";") {
            return Err(lexer.next.unexpected("`{`"));
        }
        lexer.take()?;
    }
    let mut starts_statement = true;
    while !lexer.accept("}")? {
        if starts_statement && lexer.next.is("property") {
            lexer.skip_property()?;
        } else if lexer.next.kind == Kind::End || lexer.next.is("{") {
            return Err(lexer.next.unexpected("`}`"));
        } else {
            starts_statement = lexer.take()?.is(";");
        }
    }
    Ok(())
}

/// Why a scope could not be read. Listing the valid names is slow, so that waits until an unknown one is final.
enum Miss<'a> {
    Unknown(Token<'a>),
    Malformed(Flaw),
}

impl From<Flaw> for Miss<'_> {
    fn from(flaw: Flaw) -> Self {
        Self::Malformed(flaw)
    }
}

#[derive(Default)]
struct Reader<'a> {
    all: Assembly,
    state_ids: HashMap<(VariableId, &'a str), usize>,
}

impl<'a> Reader<'a> {
    /// `NAME { type discrete [ 2 ] { yes, no }; }`
    fn variable(&mut self, lexer: &mut Lexer<'a>) -> Result<(), Flaw> {
        let name = lexer.name()?;
        lexer.expect("{")?;
        let mut states = None;
        while !lexer.accept("}")? {
            if lexer.next.is("property") {
                lexer.skip_property()?;
            } else if states.is_none() && lexer.accept("type")? {
                states = Some(state_list(lexer, name.text)?);
            } else {
                return Err(lexer.next.unexpected(if states.is_none() { "`type`" } else { "`property` or `}`" }));
            }
        }
        let states = states.ok_or_else(|| Flaw::new(name.at, format!("`{}` has no `type`", name.text)))?;
        let names = states.iter().map(|state| state.text.to_owned()).collect();
        let id = self.all.declare(name.text, name.text, names, name.at)?;
        self.state_ids.extend(states.iter().enumerate().map(|(index, state)| ((id, state.text), index)));
        Ok(())
    }

    /// `( CHILD | PARENT, PARENT )`, where the bar and the commas are optional. Puts the child last.
    fn scope(&self, lexer: &mut Lexer<'a>) -> Result<Vec<VariableId>, Miss<'a>> {
        lexer.expect("(")?;
        let mut scope = Vec::new();
        while scope.is_empty() || !lexer.accept(")")? {
            let name = lexer.name()?;
            let find = |text| self.all.draft.get(text).ok_or(Miss::Unknown(Token { text, ..name }));
            match find(name.text) {
                Ok(variable) => scope.push(variable),
                Err(miss) if name.kind == Kind::Quoted => return Err(miss),
                Err(_) => name.text.split_whitespace().try_for_each(|word| find(word).map(|id| scope.push(id)))?,
            }
            super::check_limit(scope.len(), crate::limits::FILE_NAMES, "names in a file", name.at)?;
            let _ = lexer.accept("|")? || lexer.accept(",")?;
        }
        scope.rotate_left(1);
        Ok(scope)
    }

    fn explain(&self, miss: Miss<'_>) -> Flaw {
        match miss {
            Miss::Unknown(name) => Flaw::new(name.at, self.all.draft.unknown(name.text)),
            Miss::Malformed(flaw) => flaw,
        }
    }

    fn announce(&mut self, scope: &[VariableId], at: usize) -> Result<(), Flaw> {
        self.all.count_names(scope.len(), at).and_then(|()| self.all.announce(scope, self.all.size(scope), at))
    }

    /// In braces, any of `table ...;`, `default ...;` and `(states) ...;`.
    fn table(&mut self, lexer: &mut Lexer<'a>, scope: Vec<VariableId>, at: usize) -> Result<(), Flaw> {
        let variables: Vec<_> = scope.iter().map(|&variable| &self.all.draft.variables()[variable]).collect();
        let (mut table, most) = (Table::new(variables), self.all.size(&scope));
        lexer.expect("{")?;
        let (mut numbers, mut states) = (Vec::new(), Vec::new());
        while !lexer.accept("}")? {
            if lexer.next.is("property") {
                lexer.skip_property()?;
                continue;
            }
            if lexer.next.is("(") && self.plain_rows(lexer, &scope, &mut table, &mut numbers)? {
                continue;
            }
            let head = lexer.take()?;
            if head.is("(") {
                lexer.names(")", scope.len() - 1, &mut states)?;
                let row = self.row_index(&states, &scope, head.at)?;
                table.add_row(Some(row), read_numbers(lexer, &mut numbers, most)?, head.at)?;
            } else if head.is("default") {
                table.add_row(None, read_numbers(lexer, &mut numbers, most)?, head.at)?;
            } else if head.is("table") {
                table.add_all_rows(read_numbers(lexer, &mut numbers, most)?, head.at)?;
            } else {
                return Err(head.unexpected("`table`, `default` or a row such as `(yes, no) 0.1, 0.9;`"));
            }
        }
        let values = table.finish(at)?;
        self.all.add(scope, Family::Table, values, at)
    }

    /// Reads as many rows as are written in the plainest way, and says whether there were any.
    fn plain_rows(
        &self,
        lexer: &mut Lexer<'a>,
        scope: &[VariableId],
        table: &mut Table<'_>,
        numbers: &mut Vec<f64>,
    ) -> Result<bool, Flaw> {
        let start = lexer.next.at;
        let mut at = start;
        let mut cursor = RowCursor { text: lexer.text, at };
        while let Some(row) = self.plain_row(&mut cursor, scope, table, numbers) {
            table.add_row(Some(row), numbers, at)?;
            at = cursor.at;
        }
        *lexer = Lexer::starting_at(lexer.text, at)?;
        Ok(at > start)
    }

    /// Writes the numbers of a row, and gives its index.
    fn plain_row(
        &self,
        cursor: &mut RowCursor<'a>,
        scope: &[VariableId],
        table: &Table<'_>,
        numbers: &mut Vec<f64>,
    ) -> Option<usize> {
        let mut row = 0;
        for (position, (&parent, &card)) in scope.iter().zip(&table.cards).enumerate() {
            cursor.mark(if position == 0 { b'(' } else { b',' })?;
            let state = Some(cursor.word()).filter(|word| !word.is_empty())?;
            row = row * card + self.state_ids.get(&(parent, state))?;
        }
        cursor.mark(b')')?;
        numbers.clear();
        numbers.push(cursor.number()?);
        while numbers.len() < table.states {
            cursor.mark(b',')?;
            numbers.push(cursor.number()?);
        }
        cursor.mark(b';').map(|()| row)
    }

    fn row_index(&self, states: &[Token<'a>], scope: &[VariableId], at: usize) -> Result<usize, Flaw> {
        let (child, parents) = (&self.all.draft.variables()[scope[scope.len() - 1]].name, &scope[..scope.len() - 1]);
        if states.len() != parents.len() {
            let (states, parents) = (Count(states.len(), "state"), Count(parents.len(), "parent"));
            return Err(Flaw::new(at, format!("this row names {states}, but `{child}` has {parents}")));
        }
        parents.iter().zip(states).try_fold(0, |row, (&parent, state)| {
            let index = self.all.state(parent, self.state_ids.get(&(parent, state.text)), state.text, state.at)?;
            Ok(row * self.all.variable(parent).states().count() + index)
        })
    }
}

/// `discrete [ 2 ] { yes, no };`
fn state_list<'a>(lexer: &mut Lexer<'a>, variable: &str) -> Result<Vec<Token<'a>>, Flaw> {
    if lexer.next.is("continuous") {
        return Err(Flaw::unsupported(lexer.next.at, format_args!("the continuous variable `{variable}`")));
    }
    lexer.expect("discrete")?;
    lexer.expect("[")?;
    let claimed = lexer.take()?;
    let count = claimed.text.parse().map_err(|_| claimed.unexpected("the number of states"))?;
    lexer.expect("]")?;
    lexer.expect("{")?;
    let mut states = Vec::new();
    lexer.names("}", count, &mut states)?;
    if states.len() != count || count == 0 {
        let message = format!("`{variable}` is declared with {}, and lists {}", Count(count, "state"), states.len());
        return Err(Flaw::new(claimed.at, message));
    }
    lexer.accept(";")?;
    Ok(states)
}

/// Numbers up to a `;`, which the last statement of a block may omit.
fn read_numbers<'n>(lexer: &mut Lexer<'_>, numbers: &'n mut Vec<f64>, most: usize) -> Result<&'n mut [f64], Flaw> {
    numbers.clear();
    while !lexer.accept(";")? && !lexer.next.is("}") {
        let listed = lexer.take_listed()?;
        let number = listed.map_or_else(|| lexer.take(), Ok)?;
        if number.kind != Kind::Word {
            return Err(number.unexpected("a number or `;`"));
        }
        if numbers.len() > most + READ_AT_ONCE {
            return Err(number.unexpected(format_args!("`;` after at most {}", Count(most, "value"))));
        }
        numbers.push(table_entry(number.text, number.at)?);
        _ = listed.is_some() || lexer.accept(",")?;
    }
    Ok(numbers)
}

/// The rows of one conditional, in the order they were read. Nothing large is allocated for rows that the file lacks.
struct Table<'a> {
    parents: Vec<&'a Variable>,
    child: &'a Variable,
    /// Those of the parents.
    cards: Vec<usize>,
    /// Those of the child.
    states: usize,
    values: Vec<f64>,
    /// Where each row starts in `values`; `None` is the default row.
    starts: HashMap<Option<usize>, usize>,
}

impl<'a> Table<'a> {
    fn new(mut scope: Vec<&'a Variable>) -> Self {
        let child = scope.pop().expect("a scope has a child");
        let cards: Vec<_> = scope.iter().map(|parent| parent.states().count()).collect();
        let states = child.states().count();
        let rows = entries(&cards).min(ROOM_AT_FIRST / states);
        let values = Vec::with_capacity(rows * states);
        let starts = HashMap::with_capacity_and_hasher(rows, Default::default());
        Self { parents: scope, child, cards, states, values, starts }
    }

    fn describe(&self, row: Option<usize>) -> String {
        let name = &self.child.name;
        let Some(row) = row else { return format!("the default row of `{name}`") };
        if self.parents.is_empty() {
            return format!("the table of `{name}`");
        }
        let states = self.parents.iter().zip(states_at(row, &self.cards));
        let states: Vec<_> = states.map(|(parent, state)| parent.states().name(state).to_string()).collect();
        format!("the row ({}) of `{name}`", states.join(", "))
    }

    fn add_row(&mut self, row: Option<usize>, values: &mut [f64], at: usize) -> Result<(), Flaw> {
        let settled = match (values.len(), self.states) {
            (found, states) if found != states => Err(Fault::Length { found, states }),
            _ if is_blank(values) && !self.parents.is_empty() => Ok(()),
            _ => settle_row(values, ROUNDED_TOLERANCE),
        };
        settled.map_err(|fault| Flaw::new(at, format!("in {}: {fault}", self.describe(row))))?;
        if self.starts.insert(row, self.values.len()).is_some() {
            return Err(Flaw::new(at, format!("{} is given twice", self.describe(row))));
        }
        self.values.extend_from_slice(values);
        Ok(())
    }

    /// In a `table` the child changes slowest.
    fn add_all_rows(&mut self, values: &[f64], at: usize) -> Result<(), Flaw> {
        let (rows, states) = (entries(&self.cards), self.states);
        if values.len() != rows * states {
            let (name, needed, found) = (&self.child.name, Count(rows * states, "value"), values.len());
            return Err(Flaw::new(at, format!("the table of `{name}` needs {needed}, but has {found}")));
        }
        (0..rows).try_for_each(|row| {
            let mut values: Vec<_> = values[row..].iter().step_by(rows).copied().collect();
            self.add_row(Some(row), &mut values, at)
        })
    }

    fn finish(self, at: usize) -> Result<Vec<f64>, Flaw> {
        let mut ordered = Vec::with_capacity(self.values.len());
        for row in (0..entries(&self.cards)).map(Some) {
            let missing = || Flaw::new(at, format!("incomplete table: {} is missing", self.describe(row)));
            let start = *self.starts.get(&row).or_else(|| self.starts.get(&None)).ok_or_else(missing)?;
            ordered.extend_from_slice(&self.values[start..][..self.states]);
        }
        Ok(ordered)
    }
}
