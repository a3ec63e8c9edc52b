//! The words, strings and punctuation of a Hugin NET file.

use std::borrow::Cow;

use super::Flaw;
use super::assembly::Word;

const PUNCTUATION: [char; 8] = ['{', '}', '(', ')', '=', ';', '|', ','];

/// A word, one mark, a string with its quotes, or nothing at the end.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub at: usize,
    pub text: &'a str,
}

impl<'a> Token<'a> {
    pub fn is_name(self) -> bool {
        !self.text.is_empty() && !self.text.starts_with(PUNCTUATION)
    }

    pub fn unexpected(self, what: impl std::fmt::Display) -> Flaw {
        Flaw::expected(self.at, what, self.text)
    }

    /// Without quotes and escapes.
    pub fn word(self) -> Word<'a> {
        let Some(inner) = self.text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) else {
            return (self.at, self.text.into());
        };
        let parts = inner.split("\\\\").map(|part| part.replace("\\\"", "\"").replace("\\n", "\n"));
        (self.at, Cow::Owned(parts.collect::<Vec<_>>().join("\\")))
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// The length of a state such as `[1;2.5[` at the start of `text`. pyAgrum writes these without quotes.
fn interval_length(text: &str) -> Option<usize> {
    let is_in_number = |c: char| c.is_ascii_digit() || "+-.einf".contains(c);
    let upper = text.strip_prefix('[')?.trim_start_matches(is_in_number).strip_prefix(';')?;
    let rest = upper.trim_start_matches(is_in_number).strip_prefix(['[', ']'])?;
    Some(text.len() - rest.len())
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    pub next: Token<'a>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Result<Self, Flaw> {
        let mut lexer = Self { text, next: Token { at: 0, text: "" } };
        lexer.take().map(|_| lexer)
    }

    /// `%` starts a comment.
    pub fn take(&mut self) -> Result<Token<'a>, Flaw> {
        let mut rest = self.text[self.next.at + self.next.text.len()..].trim_start();
        while rest.starts_with('%') {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        let (at, mut is_escaped) = (self.text.len() - rest.len(), false);
        let closes = |c| {
            !std::mem::replace(&mut is_escaped, false) && {
                is_escaped = c == '\\';
                c == '"'
            }
        };
        let length = match rest.strip_prefix('"') {
            Some(inner) => {
                2 + inner.find(closes).ok_or_else(|| Flaw::new(at, "this quotation mark is never closed"))?
            }
            None if rest.starts_with(PUNCTUATION) => 1,
            None if let Some(length) = interval_length(rest) => length,
            None => rest
                .find(|c: char| c.is_whitespace() || c == '"' || c == '%' || PUNCTUATION.contains(&c))
                .unwrap_or(rest.len()),
        };
        Ok(std::mem::replace(&mut self.next, Token { at, text: &rest[..length] }))
    }

    pub fn accept(&mut self, text: &str) -> Result<bool, Flaw> {
        if self.next.text == text { self.take().map(|_| true) } else { Ok(false) }
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Flaw> {
        if self.accept(text)? { Ok(()) } else { Err(self.next.unexpected(format_args!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Result<Token<'a>, Flaw> {
        if self.next.is_name() { self.take() } else { Err(self.next.unexpected("a name")) }
    }

    /// Skips `= VALUE;`, and gives a lexer that is at the value.
    pub fn value(&mut self) -> Result<Self, Flaw> {
        self.expect("=")?;
        let (start, mut depth) = (self.clone(), 0_usize);
        loop {
            match self.take()? {
                Token { text: "(", .. } => depth += 1,
                Token { text: ")", .. } if depth > 0 => depth -= 1,
                Token { text: ";", .. } if depth == 0 => return Ok(start),
                token @ Token { text: "" | ";" | ")" | "{" | "}", .. } => {
                    return Err(token.unexpected(if depth > 0 { "`)`" } else { "`;`" }));
                }
                token @ Token { text: "=", .. } if depth == 0 => {
                    return Err(token.unexpected("`;` before this attribute"));
                }
                _ => {}
            }
        }
    }

    /// The words of a value or a scope that has been skipped once, up to its end.
    pub fn words(mut self) -> impl Iterator<Item = Word<'a>> {
        let tokens = std::iter::from_fn(move || self.take().ok().filter(|token| !["", ";", "{"].contains(&token.text)));
        tokens.fuse().filter(|token| token.is_name()).map(Token::word)
    }
}
