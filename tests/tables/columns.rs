//! Tables that are made from columns.

use gpm::{ColumnKind, Dataset};

use crate::common::{arrays, cells};
use crate::support::assert_fails_with;

pub fn patients() -> Dataset {
    let pains = [Some("severe"), Some("mild"), None, Some("none")];
    let table = Dataset::new().with_categories("smoker", [true, true, false, false]).unwrap();
    let table = table.with_ordered("pain", ["none", "mild", "severe"], pains).unwrap();
    let table = table.with_reals("age", [61.0, f64::NAN, 38.5, 41.5]).unwrap();
    table.with_counts("visits", [4, 2, 0, 1]).unwrap()
}

#[test]
fn each_column_keeps_its_kind_its_cells_and_its_gaps() {
    let table = patients();
    let kinds: Vec<_> = table.variables().map(|name| table.kind(name).unwrap()).collect();
    assert_eq!(kinds, [ColumnKind::Categories, ColumnKind::Ordered, ColumnKind::Reals, ColumnKind::Counts]);
    let all: Vec<_> = table.variables().map(|name| cells(&table, name)).collect();
    assert_eq!(all, ["true true false false", "severe mild _ none", "61 _ 38.5 41.5", "4 2 0 1"]);
    assert_eq!(table, patients());
    assert_ne!(table, patients().with_reals("age", [61.0, 0.0, 38.5, 41.5]).unwrap());
    assert_fails_with(table.kind("agee"), &["did you mean `age`"]);
}

#[test]
fn cells_may_be_text_bools_or_integers() {
    let words = vec![" pear".to_owned(), String::new(), "apple".to_owned()];
    let table = Dataset::new().with_categories("word", &words).unwrap();
    let table = table.with_categories("flag", [Some(true), None, Some(true)]).unwrap();
    let table = table.with_categories("grade", [10, -1, 2]).unwrap();
    let table = table.clone().with_categories("copy", table.column("word").unwrap()).unwrap();
    let table = table.with_reals("x", [Some(1.5_f32), None, Some(2.0)].iter()).unwrap();
    assert_eq!([cells(&table, "word"), cells(&table, "copy")], ["pear _ apple", "pear _ apple"]);
    assert_eq!(table.states("word").unwrap(), ["apple", "pear"]);
    assert_eq!(table.states("flag").unwrap(), ["false", "true"]);
    assert_eq!(table.states("grade").unwrap(), ["-1", "2", "10"]);
    assert_eq!(cells(&table, "x"), "1.5 _ 2");
}

#[test]
fn a_column_replaces_its_namesake_in_place() {
    let original = patients().with_weights(vec![1.0, 2.0, 3.0, 4.0]).unwrap();
    let table = original.clone().with_categories("age", ["old", "", "young", "young"]).unwrap();
    let table = table.with_reals("smoker", [1, 2, 3, 4]).unwrap();
    assert!(table.variables().eq(["smoker", "pain", "age", "visits"]));
    assert_eq!([cells(&table, "age"), cells(&table, "smoker")], ["old _ young young", "1 2 3 4"]);
    assert_eq!(table.weights(), original.weights());
    assert_eq!(original.kind("age").unwrap(), ColumnKind::Reals);
}

#[test]
fn a_bad_column_is_refused_in_the_users_words() {
    assert_fails_with(patients().with_reals("x", [1.0]), &["`x` has 1 cell, but the table has 4 rows"]);
    assert_fails_with(patients().with_categories("age", [1; 5]), &["`age` has 5 cells"]);
    assert_fails_with(Dataset::new().with_reals("x", [0.0; 0]).unwrap().with_reals("y", [1.0]), &["0 rows"]);
    assert_fails_with(Dataset::new().with_reals(" ", [1.0]), &["needs a name"]);
    assert_fails_with(Dataset::new().with_reals("x", [1.0, f64::INFINITY]), &["index 1", "`x` is infinite"]);
    assert_fails_with(Dataset::new().with_reals("x", [-1e200]), &["beyond the limit"]);
    for count in [-1.0, 0.5, 5e9] {
        assert_fails_with(Dataset::new().with_counts("n", [count]), &["`n` is a count", &format!("{count} is not")]);
    }
    assert_fails_with(Dataset::new().with_ordered("s", ["a", "a"], ["a"]), &["`a` twice"]);
    assert_fails_with(Dataset::new().with_ordered("s", [""; 0], ["a"]), &["at least one state"]);
    assert_fails_with(Dataset::new().with_ordered("s", ["a"], ["a", "b"]), &["index 1", "`s` has no state `b`"]);
}

#[test]
fn an_order_renumbers_the_states_and_leaves_the_cells() {
    let table = patients().with_order("smoker", [true, false]).unwrap().with_order("visits", 0..6).unwrap();
    assert_eq!(table.states("smoker").unwrap(), ["true", "false"]);
    assert_eq!([cells(&table, "smoker"), cells(&table, "visits")], ["true true false false", "4 2 0 1"]);
    assert_eq!(table.kind("visits").unwrap(), ColumnKind::Ordered);
    assert_fails_with(patients().with_order("pain", ["none", "mild"]), &["`severe`", "unseen_as_gaps"]);
    assert_fails_with(patients().with_order("age", ["young", "old"]), &["`age` holds numbers"]);
    assert_eq!(
        cells(&patients().unseen_as_gaps().with_order("pain", ["none", "mild"]).unwrap(), "pain"),
        "_ mild _ none"
    );
}

#[test]
fn a_column_may_have_more_states_than_a_byte_holds() {
    let ids = (0..300).map(|id| (id != 7).then_some(id));
    let table = Dataset::new().with_categories("id", ids).unwrap();
    assert_eq!(cells(&table.rows([299, 7, 255, 256]).unwrap(), "id"), "299 _ 255 256");
}

#[test]
fn a_wide_table_finds_each_column_by_name() {
    let add = |table: Dataset, column: u32| table.with_reals(&(column * 7 % 300).to_string(), [column]).unwrap();
    let table = (0..600).fold(Dataset::new(), add);
    assert_eq!(table.variables().len(), 300);
    assert!((300..600).all(|column| table.reals(&(column * 7 % 300).to_string()).unwrap() == [f64::from(column)]));
}

#[test]
fn a_vector_joins_columns_of_numbers() {
    let table = patients().with_vector("both", ["visits", "age"]).unwrap();
    assert_eq!(table.kind("both").unwrap(), ColumnKind::Array);
    assert_eq!(arrays(&table, "both"), ["4 61", "2 _", "0 38.5", "1 41.5"]);
    assert_eq!(cells(&table.complete_rows(), "both"), "4 61 1 41.5");
    assert_eq!(table.without(["both"]).unwrap(), patients());
    assert_fails_with(patients().with_vector("v", ["age", "pain"]), &["`pain` must hold numbers", "`severe`"]);
    assert_fails_with(patients().with_vector("v", [""; 0]), &["from 1 to"]);
    assert_fails_with(table.with_vector("v", ["both", "age"]), &["`both` cannot be a coordinate"]);
}

#[test]
fn a_summary_has_a_line_for_each_column() {
    let table = patients().with_categories("id", [1, 2, 3, 4]).unwrap().with_order("id", 0..20).unwrap();
    let table = table.with_hidden(["flu"]).with_weights(vec![0.1, 0.2, 1.0, 1.0]).unwrap();
    let expected = "\
4 rows, 6 columns, a total weight of 2.3
smoker  categories  no gaps  false, true
pain    ordered     1 gap    none < mild < severe
age     reals       1 gap    38.5 to 61
visits  counts      no gaps  0 to 4
id      ordered     no gaps  0 < 1 < 2 < 3 < 4 < 5 < 6 < 7 < … (20 in all)
flu     categories  hidden";
    assert_eq!(table.to_string(), expected);
    assert_eq!(Dataset::new().to_string(), "0 rows, 0 columns");
}

#[test]
fn a_mixed_table_takes_about_the_memory_of_its_numbers() {
    const ROWS: u32 = 50_000;
    let mut table = Dataset::new();
    let memory = allocation_counter::measure(|| {
        table = Dataset::new().with_reals("x", 0..ROWS).unwrap().with_counts("n", 0..ROWS).unwrap();
        table = std::mem::take(&mut table).with_categories("odd", (0..ROWS).map(|row| row % 2 == 1)).unwrap();
    });
    assert_eq!(table.len(), ROWS as usize);
    assert!(memory.bytes_current < 20 * i64::from(ROWS) && memory.count_total < 200, "{memory:?}");
}
