//! Rust identifiers for any names.

/// After a model's name, these name the types that it generates.
pub const GENERATED_SUFFIXES: [&str; 7] = ["", "Evidence", "Marginals", "Params", "PartialState", "State", "Variable"];

/// The same for those that only a model with plates has.
pub const PLATED_SUFFIXES: [&str; 3] = ["Belief", "Sizes", "Step"];

/// The same for one with decisions or utilities.
pub const DECIDING_SUFFIX: &str = "Strategy";

const KEYWORDS: &str = "_ abstract as async await become box break const continue crate do dyn else enum extern false final \
    fn for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static struct super trait \
    true try type typeof unsafe unsized use virtual where while yield";

/// Whether Rust reserves a word.
pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

/// With its first letter in upper case.
pub fn capitalised(name: &str) -> String {
    let mut characters = name.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Keeps the spelling, spells out comparisons and signs, and turns other punctuation into `_`.
pub fn spelled(name: &str) -> String {
    let signed = name.strip_prefix('-').map_or_else(|| name.to_owned(), |rest| format!("Minus{rest}"));
    let words = [("<=", "Le"), (">=", "Ge"), ("<", "Lt"), (">", "Gt"), ("+", "Plus")];
    let worded = words.iter().fold(signed, |text, (symbol, word)| text.replace(symbol, word));
    let word: String = worded.chars().map(|c| if unicode_ident::is_xid_continue(c) { c } else { '_' }).collect();
    let word = if word.starts_with(unicode_ident::is_xid_start) { word } else { format!("S{word}") };
    if is_keyword(&word) { word + "_" } else { word }
}
