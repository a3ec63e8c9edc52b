//! The words and punctuation of a BIF file.

use super::Flaw;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    Quoted,
    Punctuation,
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without the quotes.
    pub text: &'a str,
    pub at: usize,
}

impl Token<'_> {
    /// Whether this is that keyword, in any letter case, or that punctuation.
    #[inline(always)]
    pub fn is(&self, text: &str) -> bool {
        self.kind != Kind::Quoted && self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }

    fn is_part_of_state(&self) -> bool {
        self.kind == Kind::Word || self.is("[") || self.is("]")
    }

    pub fn unexpected(&self, what: impl std::fmt::Display) -> Flaw {
        Flaw::expected(self.at, what, if self.kind == Kind::Quoted && self.text.is_empty() { "\"" } else { self.text })
    }
}

#[inline(always)]
fn is_punctuation(byte: u8) -> bool {
    matches!(byte, b'{' | b'}' | b'(' | b')' | b'[' | b']' | b',' | b';' | b'|')
}

/// The bytes that are part of a word wherever they stand.
pub const IS_PLAIN: [bool; 256] = {
    let (mut all, mut byte) = ([false; 256], 0);
    while byte < 128 {
        all[byte] = matches!(byte as u8, b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'.' | b'_' | b'-');
        byte += 1;
    }
    all
};

pub struct Lexer<'a> {
    pub text: &'a str,
    /// The end of `next`.
    end: usize,
    pub next: Token<'a>,
}

impl<'a> Lexer<'a> {
    pub fn starting_at(text: &'a str, at: usize) -> Result<Self, Flaw> {
        let mut lexer = Self { text, end: at, next: Token { kind: Kind::End, text: "", at } };
        lexer.take()?;
        Ok(lexer)
    }

    fn skip_space_and_comments(&mut self) -> Result<(), Flaw> {
        loop {
            let rest = self.text[self.end..].trim_ascii_start();
            self.end = self.text.len() - rest.len();
            self.end += match rest.as_bytes() {
                [b'/', b'/', ..] => rest.find(['\n', '\r']).unwrap_or(rest.len()),
                [b'/', b'*', ..] => {
                    4 + rest[2..].find("*/").ok_or_else(|| Flaw::new(self.end, "this comment never ends"))?
                }
                [0x80..=0xff, ..] if rest.starts_with(char::is_whitespace) => rest.len() - rest.trim_start().len(),
                _ => return Ok(()),
            };
        }
    }

    #[inline(never)]
    fn scan(&mut self) -> Result<Token<'a>, Flaw> {
        self.skip_space_and_comments()?;
        let (at, rest) = (self.end, &self.text[self.end..]);
        let (kind, text, length) = match rest.as_bytes() {
            [] => (Kind::End, "", 0),
            [b'"', ..] => {
                let length = rest[1..].find('"').ok_or_else(|| Flaw::new(at, "this quotation mark is never closed"))?;
                (Kind::Quoted, &rest[1..=length], length + 2)
            }
            &[byte, ..] if is_punctuation(byte) => (Kind::Punctuation, &rest[..1], 1),
            bytes => {
                let ends_word = |&index: &usize| match bytes[index] {
                    b'0'..=b'9' | b'.' | b'A'..=b'Z' | b'a'..=b'z' | 0x80..0xc0 => false,
                    b'/' => matches!(bytes.get(index + 1), Some(b'/' | b'*')),
                    0xc0.. => rest[index..].starts_with(char::is_whitespace),
                    byte => byte == b'"' || byte.is_ascii_whitespace() || is_punctuation(byte),
                };
                let length = (0..bytes.len()).find(ends_word).unwrap_or(bytes.len());
                (Kind::Word, &rest[..length], length)
            }
        };
        self.end += length;
        Ok(Token { kind, text, at })
    }

    /// Most tokens are a mark or a plain word, after plain spaces.
    #[inline(always)]
    fn scan_plain(&mut self) -> Option<Token<'a>> {
        let bytes = self.text.as_bytes();
        let at = self.end + bytes[self.end..].iter().position(|&byte| byte != b' ' && byte != b'\n')?;
        let length = bytes[at..].iter().position(|&byte| !IS_PLAIN[usize::from(byte)])?;
        let (kind, end) = match bytes[at + length] {
            next if length == 0 => is_punctuation(next).then_some((Kind::Punctuation, at + 1))?,
            next => (next == b' ' || is_punctuation(next)).then_some((Kind::Word, at + length))?,
        };
        self.end = end;
        Some(Token { kind, text: &self.text[at..end], at })
    }

    pub fn take(&mut self) -> Result<Token<'a>, Flaw> {
        let next = self.scan_plain().map_or_else(|| self.scan(), Ok)?;
        Ok(std::mem::replace(&mut self.next, next))
    }

    /// Takes a token and the comma that is right after it, if there is one.
    #[inline(always)]
    pub fn take_listed(&mut self) -> Result<Option<Token<'a>>, Flaw> {
        if self.text.as_bytes().get(self.end) != Some(&b',') {
            return Ok(None);
        }
        self.end += 1;
        self.take().map(Some)
    }

    /// Takes the next token if it is `text`.
    #[inline(always)]
    pub fn accept(&mut self, text: &str) -> Result<bool, Flaw> {
        let found = self.next.is(text);
        if found {
            self.take()?;
        }
        Ok(found)
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Flaw> {
        if self.accept(text)? { Ok(()) } else { Err(self.next.unexpected(format_args!("`{text}`"))) }
    }

    /// Skips `property ... ;`, whose text is free: it ends at a `;` outside the quotes of its line.
    pub fn skip_property(&mut self) -> Result<(), Flaw> {
        let mut quoted = false;
        let ends = |&byte: &u8| {
            quoted = (quoted ^ (byte == b'"')) && byte != b'\n' && byte != b'\r';
            byte == b';' && !quoted
        };
        let length = self.text.as_bytes()[self.end..].iter().position(ends);
        self.end += 1 + length.ok_or_else(|| Flaw::new(self.next.at, "this property has no closing `;`"))?;
        self.take().map(drop)
    }

    /// One name. Bare words in a row make one name, as in `blood pressure`.
    pub fn name(&mut self) -> Result<Token<'a>, Flaw> {
        if !self.next.is_name() {
            return Err(self.next.unexpected("a name"));
        }
        let mut name = self.take()?;
        while name.kind == Kind::Word && self.next.kind == Kind::Word {
            name.text = &self.text[name.at..self.end];
            self.take()?;
        }
        super::check_name(name.text, name.at).map(|()| name)
    }

    /// The name of a state. It may have square brackets anywhere, as the intervals of bnlearn's `discretize` do.
    /// With `spaced`, it may have spaces too.
    fn state(&mut self, spaced: bool) -> Result<Token<'a>, Flaw> {
        if self.next.kind == Kind::Quoted {
            return self.name();
        }
        let at = self.next.at;
        let mut end = self.end;
        self.take()?;
        while self.next.is_part_of_state() && (spaced || self.next.at == end) {
            end = self.end;
            self.take()?;
        }
        let text = &self.text[at..end];
        super::check_name(text, at).map(|()| Token { kind: Kind::Word, text, at })
    }

    /// Writes the states up to and including `close`. They are split at commas if that gives `count` names, and otherwise at
    /// spaces too.
    #[inline]
    pub fn names(&mut self, close: &str, count: usize, names: &mut Vec<Token<'a>>) -> Result<(), Flaw> {
        let start = (self.end, self.next);
        for spaced in [true, false] {
            (self.end, self.next) = start;
            names.clear();
            while !self.accept(close)? {
                if self.next.kind != Kind::Quoted && !self.next.is_part_of_state() {
                    return Err(self.next.unexpected(format_args!("a name or `{close}`")));
                }
                super::check_limit(names.len() + 1, crate::limits::STATES, "states of a variable", self.next.at)?;
                if let Some(name) = self.take_listed()? {
                    super::check_name(name.text, name.at).map(|()| names.push(name))?;
                } else {
                    names.push(self.state(spaced)?);
                    self.accept(",")?;
                }
            }
            if names.len() == count {
                break;
            }
        }
        Ok(())
    }
}
