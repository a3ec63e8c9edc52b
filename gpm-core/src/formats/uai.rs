//! The format of the UAI inference competitions: a kind, state counts, scopes, then tables.

use super::{Flaw, weight};
use crate::definition::{Definition, Draft};
use crate::family::entries;
use crate::ir::{Extent, Family, Role, States, VariableId};
use crate::limits;
use crate::row::ROUNDED_TOLERANCE;
use crate::validate::Culprit;
use crate::wording::Count;

struct Words<'a> {
    text: &'a str,
    /// The start and end of the last word.
    at: usize,
    end: usize,
}

impl<'a> Words<'a> {
    /// The next word, which is empty at the end. `#` starts a comment.
    fn next(&mut self) -> &'a str {
        let mut rest = self.text[self.end..].trim_start();
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        let length = rest.find(char::is_whitespace).unwrap_or(rest.len());
        self.at = self.text.len() - rest.len();
        self.end = self.at + length;
        &rest[..length]
    }

    fn integer(&mut self, what: impl std::fmt::Display) -> Result<usize, Flaw> {
        let word = self.next();
        word.parse().map_err(|_| Flaw::expected(self.at, what, word))
    }

    fn scope(&mut self, variables: usize) -> Result<Vec<VariableId>, Flaw> {
        let length = self.integer("the number of a factor's variables")?;
        let variable = |_| match self.integer("the index of a variable")? {
            index if index < variables => Ok(index),
            index => Err(Flaw::new(self.at, format!("there is no variable {index} among {variables}, counted from 0"))),
        };
        (0..length).map(variable).collect()
    }
}

pub fn parse(text: &str, name: &str) -> Result<Definition, Flaw> {
    let mut words = Words { text, at: 0, end: 0 };
    let role = match words.next() {
        kind if kind.eq_ignore_ascii_case("BAYES") => Role::Conditional,
        kind if kind.eq_ignore_ascii_case("MARKOV") => Role::Potential,
        other => return Err(Flaw::expected(words.at, "`BAYES` or `MARKOV`", other)),
    };

    let mut draft = Draft::default();
    let (mut cards, mut variables_at, mut total_states) = (Vec::new(), Vec::new(), 0);
    for variable in 0..words.integer("the number of variables")? {
        let card = words.integer(format_args!("the number of states of variable {variable}"))?;
        total_states += card.min(limits::STATES);
        if !(1..=limits::STATES).contains(&card) || total_states > limits::TOTAL_STATES {
            let limits = format!("1 to {} each and {} in all", limits::STATES, limits::TOTAL_STATES);
            return Err(Flaw::new(words.at, format!("variable {variable} has {card} states; the limits are {limits}")));
        }
        let added = draft.add_variable(&variable.to_string(), States::Numbered(Extent::Fixed(card)), false);
        added.map_err(|error| Flaw::new(words.at, error))?;
        cards.push(card);
        variables_at.push(words.at);
    }

    let factors = words.integer("the number of factors")?;
    let scopes = (0..factors).map(|_| words.scope(cards.len())).collect::<Result<Vec<_>, _>>()?;
    let mut is_free = vec![role == Role::Potential; cards.len()];
    let (mut tables_at, mut values) = (Vec::new(), Vec::new());
    for (factor, scope) in scopes.into_iter().enumerate() {
        let needed = entries(&scope.iter().map(|&variable| cards[variable]).collect::<Vec<_>>());
        let claimed = words.integer(format_args!("the number of values of factor {factor}"))?;
        tables_at.push(words.at);
        if needed > limits::PARAMETERS {
            return Err(Flaw::new(
                words.at,
                format!("factor {factor} is over the limit of {} values", limits::PARAMETERS),
            ));
        } else if claimed != needed {
            let needed = Count(needed, "value");
            return Err(Flaw::new(words.at, format!("factor {factor} needs {needed}, but claims {claimed}")));
        } else if scope.is_empty() && role == Role::Conditional {
            return Err(Flaw::new(words.at, format!("factor {factor} has no variable to be the distribution of")));
        }
        values.clear();
        for _ in 0..needed {
            values.push(weight(words.next(), words.at)?);
        }
        scope.iter().for_each(|&variable| is_free[variable] = false);
        draft.add_factor(role, scope, Family::Table, &values);
    }
    if let extra @ [_, ..] = words.next().as_bytes() {
        return Err(Flaw::expected(words.at, "the end of the file", &text[words.at..][..extra.len()]));
    }

    // A Markov network weighs all states of a variable in no factor alike.
    for variable in (0..cards.len()).filter(|&variable| is_free[variable]) {
        draft.add_factor(role, vec![variable], Family::Table, &vec![1.0; cards[variable]]);
        tables_at.push(variables_at[variable]);
    }
    draft.finish(name, ROUNDED_TOLERANCE).map_err(|(culprit, message)| match culprit {
        Culprit::Variable(variable) => Flaw::new(variables_at[variable], message),
        Culprit::Access(factor, _) | Culprit::Factor(factor) => Flaw::new(tables_at[factor], message),
    })
}
