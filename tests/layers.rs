//! The runtime's folders use each other in one direction only, and so do the files of the compiler's `lower`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// A folder may use those before it.
const LAYERS: [&str; 20] = [
    "plain",
    "step",
    "embedded",
    "support",
    "math",
    "kernels",
    "evidence",
    "family",
    "answers",
    "model",
    "infer",
    "structure",
    "network",
    "explain",
    "decide",
    "data",
    "learn",
    "causal",
    "io",
    "declared",
];

/// What the crate root takes from `gpm-core`. Anything else is named by its folder, so that the root hides no import.
const FROM_CORE: [&str; 3] = ["Error", "List", "Text"];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("gpm-runtime/src")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { entries(path).iter().flat_map(|entry| files_under(entry)).collect() } else { vec![path.into()] }
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// The names that a file takes from the crate root, which `depth` times `super::` also reaches.
fn names_from_root(text: &str, depth: usize) -> Vec<String> {
    let lines: Vec<_> = text.lines().map(|line| line.split("//").next().unwrap()).collect();
    // In a macro, `$crate` is resolved where the macro is used.
    let code = lines.join("\n").replace("$crate::", "").replace(&"super::".repeat(depth), "crate::");
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(list) => names.extend(list.split([';']).next().unwrap().split(',').map(first_word)),
            None => names.push(first_word(path)),
        }
    }
    names.into_iter().filter(|name| !name.is_empty() && !name.starts_with("__")).map(str::to_owned).collect()
}

#[test]
fn every_way_of_reaching_the_root_is_seen() {
    let text = "use crate::{Error, learn::Fit};\nuse super::super::io::csv;\nuse super::near; // crate::data\n";
    assert_eq!(names_from_root(text, 2), ["Error", "learn", "io"]);
}

#[test]
fn the_crate_root_holds_only_the_layers_and_two_files() {
    let mut found: Vec<_> = entries(&source()).iter().map(|path| path.file_name().unwrap().to_owned()).collect();
    let mut expected = [&LAYERS[..], &["lib.rs", "macros.rs"]].concat();
    found.sort();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

#[test]
fn a_folder_uses_only_those_before_it() {
    let mut wrong = Vec::new();
    for (position, layer) in LAYERS.iter().enumerate() {
        for file in files_under(&source().join(layer)) {
            let path = file.strip_prefix(source()).unwrap();
            let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
            for name in names_from_root(&fs::read_to_string(&file).unwrap(), depth) {
                if !LAYERS[..=position].contains(&&*name) && !FROM_CORE.contains(&&*name) {
                    wrong.push(format!("{} uses `{name}`", path.display()));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// For each file, the files that it imports from.
type Imports = BTreeMap<String, Vec<String>>;

/// The names that a file of `lower` takes from its folder, outside its tests. A glob gives an empty name.
fn names_from_lower(text: &str) -> Vec<String> {
    let before_tests = text.split("#[cfg(test)]").next().unwrap();
    let lines: Vec<_> = before_tests.lines().map(|line| line.split("//").next().unwrap()).collect();
    let code = lines.join("\n").replace("lower::", "super::");
    let mut names = Vec::new();
    for path in code.split("super::").skip(1) {
        match path.strip_prefix('{') {
            Some(list) => names.extend(first_words_of_list(list)),
            None => names.push(first_word(path)),
        }
    }
    names.into_iter().map(str::to_owned).collect()
}

/// The first word of each item of a `use` list, given the text after its opening brace.
fn first_words_of_list(list: &str) -> Vec<&str> {
    let mut words = vec![first_word(list)];
    let mut depth = 0;
    for (position, letter) in list.char_indices() {
        let rest = &list[position + letter.len_utf8()..];
        match letter {
            '{' => depth += 1,
            '}' if depth == 0 => break,
            '}' => depth -= 1,
            ',' if depth == 0 && !rest.trim_start().starts_with('}') => words.push(first_word(rest)),
            _ => {}
        }
    }
    words
}

/// The imports among some files, from the text of each. `mod` imports all the others, and owns any name that is no file.
fn imports(texts: &BTreeMap<String, String>) -> Imports {
    let file_of = |name: String| if texts.contains_key(&name) { name } else { "mod".to_owned() };
    let mut imports = Imports::new();
    for (file, text) in texts {
        imports.insert(file.clone(), names_from_lower(text).into_iter().map(file_of).collect());
    }
    imports.insert("mod".to_owned(), texts.keys().filter(|file| *file != "mod").cloned().collect());
    imports
}

/// The files in an order where each comes after those that it imports, or else those in or above a circle.
fn topological_order(mut waiting: Imports) -> Result<Vec<String>, Imports> {
    let mut order = Vec::new();
    while let Some(ready) = waiting.iter().find(|(_, used)| used.is_empty()).map(|(file, _)| file.clone()) {
        waiting.remove(&ready);
        for used in waiting.values_mut() {
            used.retain(|file| *file != ready);
        }
        order.push(ready);
    }
    if waiting.is_empty() { Ok(order) } else { Err(waiting) }
}

#[test]
fn every_way_of_reaching_a_file_of_lower_is_seen() {
    let text = "use super::a::{B, C};\nuse super::{d::{E, F}, g,};\ncrate::lower::h::run(); // super::i\n";
    assert_eq!(names_from_lower(text), ["a", "d", "g", "h"]);
}

#[test]
fn a_circle_of_imports_has_no_order() {
    let order_with = |text_of_c: &str| {
        let texts = [("a", "use super::b::B;"), ("b", "use super::c::C;"), ("c", text_of_c), ("d", "")];
        let texts = texts.map(|(file, text)| (file.to_owned(), text.to_owned()));
        topological_order(imports(&texts.into()))
    };
    assert_eq!(order_with("").unwrap(), ["c", "b", "a", "d", "mod"]);
    for closing in ["use super::a::A;", "use super::ReExported;", "use super::*;"] {
        let stuck: Vec<_> = order_with(closing).unwrap_err().into_keys().collect();
        assert_eq!(stuck, ["a", "b", "c", "mod"], "{closing}");
    }
}

#[test]
fn the_files_of_lower_have_no_circle_of_imports() {
    let mut texts = BTreeMap::new();
    for path in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("gpm-macros/src/lower")) {
        let file = path.file_stem().unwrap().to_str().unwrap().to_owned();
        texts.insert(file, fs::read_to_string(&path).unwrap());
    }
    if let Err(stuck) = topological_order(imports(&texts)) {
        panic!("these files are in a circle of imports, or import from one: {stuck:#?}");
    }
}
