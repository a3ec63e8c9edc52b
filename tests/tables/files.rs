//! Mixed tables in CSV files.

use gpm::ColumnKind::{self, Categories, Counts, Ordered, Reals};
use gpm::{Csv, Dataset, Error};

use crate::columns::patients;
use crate::common::{cells, mixed, with_file, written};
use crate::support::assert_fails_with;

const ORDERS: &str = "size,price,items,floor\nlarge,12.5,3,1\nsmall,,0,2\nsmall,8,1,1\n";

fn kinds(table: &Dataset) -> Vec<ColumnKind> {
    table.variables().map(|name| table.kind(name).unwrap()).collect()
}

/// The kind of a column `x` of these cells.
fn kind_of(cells: impl IntoIterator<Item: ToString>) -> Result<ColumnKind, Error> {
    let lines: String = cells.into_iter().map(|cell| format!("a;{}\n", cell.to_string())).collect();
    with_file(&format!("label;x\n{lines}"), |csv| csv.header_row(1).read_mixed())?.kind("x")
}

fn with_one(stray: &str, numbers: impl Iterator<Item: ToString>) -> Vec<String> {
    let mut cells: Vec<_> = numbers.map(|number| number.to_string()).collect();
    cells.insert(3, stray.to_owned());
    cells
}

#[test]
fn read_keeps_categories_unless_a_setting_says_otherwise() {
    assert_eq!(kinds(&with_file(ORDERS, |csv| csv.read()).unwrap()), [Categories; 4]);
    let typed = |csv: Csv| csv.reals(["Price"]).counts(["items"]).ordered("size", ["small", "medium", "large"]);
    let table = with_file(ORDERS, |csv| typed(csv).read()).unwrap();
    assert_eq!(kinds(&table), [Ordered, Reals, Counts, Categories]);
    assert_eq!(table.states("size").unwrap(), ["small", "medium", "large"]);
    assert_eq!([cells(&table, "size"), cells(&table, "price")], ["large small small", "12.5 _ 8"]);

    assert_eq!(kinds(&mixed(ORDERS).unwrap()), [Categories, Reals, Categories, Categories]);
    let table = with_file(ORDERS, |csv| csv.categories(["price"]).reals(["floor"]).read_mixed()).unwrap();
    assert_eq!(kinds(&table), [Categories, Categories, Categories, Reals]);
}

#[test]
fn a_cell_or_a_setting_that_does_not_fit_is_named() {
    let read = |set: fn(Csv) -> Csv| with_file(ORDERS, |csv| set(csv).read());
    assert_fails_with(read(|csv| csv.reals(["size"])), &["line 2, column 1", "`large` is not a number"]);
    assert_fails_with(read(|csv| csv.counts(["price"])), &["line 2, column 2", "12.5 is not one"]);
    assert_fails_with(read(|csv| csv.reals(["prize"])), &["no column `prize` (is it `price`?)"]);
    assert_fails_with(read(|csv| csv.reals(["price"]).counts(["price"])), &["`price` two types"]);
    assert_fails_with(read(|csv| csv.ordered("size", ["small"])), &["line 2", "no state `large`"]);
    assert_eq!(cells(&read(|csv| csv.ordered("size", ["small"]).unseen_as_gaps()).unwrap(), "size"), "_ small small");
}

#[test]
fn numbers_are_reals_unless_they_are_few_and_whole_or_are_codes() {
    assert_eq!(kind_of(0..10).unwrap(), Categories);
    assert_eq!(kind_of(0..11).unwrap(), Reals);
    assert_eq!(kind_of(["1", "2.0"]).unwrap(), Reals);
    assert_eq!(kind_of(["1.0", "2.0", "3.0"]).unwrap(), Reals);
    assert_eq!(kind_of(["1.0", "", "0.0"].repeat(3)).unwrap(), Categories);
    assert_eq!(kind_of(["1", "1e3"]).unwrap(), Reals);
    assert_eq!(kind_of((0..50).map(|code| format!("{code:03}"))).unwrap(), Categories);
    assert_eq!(kind_of(with_one("045", 20..70)).unwrap(), Categories);
    assert_eq!(kind_of((0..50_u64).map(|id| (1 << 60) + id)).unwrap(), Categories);
    assert_eq!(kind_of(["", ""]).unwrap(), Categories);
}

#[test]
fn a_stray_among_numbers_is_an_error_that_names_the_cell_and_the_settings() {
    for stray in ["NA", "?", "nan", "4o", "1.2.3", "#DIV/0!", "inf"] {
        let advice = ["line 5, column 2", &format!("`missing([\"{stray}\"])`"), "`categories([\"x\"])`"];
        assert_fails_with(kind_of(with_one(stray, 0..500)), &advice);
        assert_fails_with(kind_of(with_one(stray, (0..500).map(|row| row % 2))), &advice);
    }
    let mostly_marks = (0..300).map(|row| if row % 3 == 0 { row.to_string() } else { "below limit".to_owned() });
    assert_fails_with(kind_of(mostly_marks), &["line 3", "`below limit`"]);
    assert_fails_with(kind_of((0..50).map(|price| format!("${price}.99"))), &["`$0.99`", "Write it as"]);

    let table = with_file("x,y\n1.5,a\nNA,b\n-99.0,a\n2,b\n", |csv| csv.missing(["NA", "-99"]).read_mixed()).unwrap();
    assert_eq!(cells(&table, "x"), "1.5 _ _ 2");
}

#[test]
fn words_that_are_no_strays_make_categories() {
    assert_eq!(kind_of(["2", "3", "4", "5more"].repeat(30)).unwrap(), Categories);
    assert_eq!(kind_of(["low", "NA", "high"]).unwrap(), Categories);
    assert_eq!(kind_of(["10%", "20%"].repeat(5)).unwrap(), Categories);
    let tickets = (0..100).map(|id| if id % 4 == 0 { format!("PC{id}") } else { id.to_string() });
    assert_eq!(kind_of(tickets).unwrap(), Categories);
}

#[test]
fn the_care_for_numbers_applies() {
    assert_eq!(cells(&mixed("x;y\n1,5;a\n2;b\n").unwrap(), "x"), "1.5 2");
    assert_fails_with(mixed("x;y\n12.500;a\n987;b\n"), &["`12.500` could be a fraction or 12500"]);
    assert_fails_with(mixed("x\ty\n1,5\ta\n2,5\tb\n"), &["`1,5` is not a number", "`decimal_mark`"]);
    assert_fails_with(mixed("x,y\nkg,m\n1.5,2.5\n2.5,3.5\n"), &["row of units"]);
    assert_fails_with(mixed("who,x\na,1.5\nTotal,1.5\nb,2.5\nTotal,2.5\n"), &["line 3", "totals"]);
    assert_fails_with(mixed("x\n1.5\n\n2.5\n"), &["blank line"]);
    assert_fails_with(mixed("x,y\n1.5,a\n1e200,b\n"), &["line 3", "beyond the limit"]);
    assert_fails_with(mixed("x,x\n1.5,2\n"), &["in the header", "`x`"]);

    let text = "x,n,note\n1.5,2,NA\n,,\n2.5,3,7\n";
    let table = with_file(text, |csv| csv.weights("n").hidden(["note"]).read_mixed()).unwrap();
    assert_eq!((cells(&table, "x"), table.weights().unwrap()), ("1.5 _ 2.5".to_owned(), &[2.0, 0.0, 3.0][..]));
}

#[test]
fn what_is_written_reads_back() {
    let awkward = [0.1 + 0.2, -1e-300, 1.125, 1e150];
    let table = patients().with_reals("awkward", awkward).unwrap().with_reals("whole", [2.0; 4]).unwrap();
    let table = table.with_weights(vec![1.0, 0.5, 0.0, 1e-3]).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    table.write_csv(file.path()).unwrap();
    let csv = Csv::new(file.path()).weights("weight").counts(["visits"]).ordered("pain", ["none", "mild", "severe"]);
    let read = csv.read_mixed().unwrap();
    assert_eq!((&read, kinds(&read)), (&table, kinds(&table)));
}

#[test]
fn a_file_is_written_as_it_was_read() {
    let mut text = "id,day,zip,phone,well,card,section,price,size,small,whole\n".to_owned();
    for row in 1..=14_u64 {
        let zip = ["0123", "00123"].get(row as usize - 1).map_or(format!("{row}000"), |zip| (*zip).to_owned());
        text += &format!("{},202403{row:02},{zip},+4420794600{row:02},{}E1,", 1000 + row, 9 + row);
        text += &format!(
            "{},3.{row},{row}.50,{},0.0000{row:02}5,{row}.0\n",
            40_001_234_123_412_340 + row,
            row as f64 / 4.0
        );
    }
    let table = mixed(&text).unwrap();
    assert_eq!(kinds(&table), [[Reals; 2].as_slice(), &[Categories; 5], &[Reals; 4]].concat());
    assert_eq!(written(&table), text);
}

#[test]
fn integers_are_written_whole_and_floats_with_a_point() {
    let table = Dataset::new().with_reals("id", [Some(1001), None]).unwrap().with_reals("x", [2.0, 1.125]).unwrap();
    assert_eq!(written(&table), "id,x\n1001,2.0\n,1.125\n");
    let floats = Dataset::new().with_reals("x", (0..11).map(f64::from)).unwrap();
    assert!(written(&floats).ends_with("9.0\n10.0\n"));

    gpm::model! { struct Gauge { id, x: f64; } }
    let model = Gauge::fit(&mixed("id,x\n1,0.5\n2,1.5\n").unwrap()).unwrap().model;
    let text = "id,x\n1001,2.0\n1002,1.125\n";
    assert_eq!(written(&with_file(text, |csv| csv.read_for(&model)).unwrap()), text);

    let alone = with_file("x\n2\n1.125\n", |csv| csv.decimal_mark(b'.').read_mixed()).unwrap();
    assert_eq!(cells(&mixed(&written(&alone)).unwrap(), "x"), "2 1.125");
    assert_eq!(cells(&mixed("phone,x\n'+4420,a\n").unwrap(), "phone"), "+4420");
}

#[test]
fn measurements_may_be_spelt_in_several_ways() {
    for cells in [&["2.5", "2.50", "3.75"][..], &["3.1", "3.10", "3.9", "3.05"], &["+3", "-0.5"], &["1e5", "1E+05"]] {
        assert_eq!(kind_of(cells).unwrap(), Reals, "{cells:?}");
    }
}

#[test]
fn a_column_that_could_be_codes_or_measurements_is_an_error() {
    for [other, code] in [["3.1", "3.10"], ["1.9", "1.10"], ["401.9", "038.9"], ["0.5", "12345678901234567"]] {
        let advice = ["line 3, column 2", code, "`categories([\"x\"])`", "`reals([\"x\"])`"];
        assert_fails_with(kind_of([other, code]), &advice);
    }
}

#[test]
fn subjects_that_are_one_number_never_merge() {
    let lines: String = (1..=12).map(|subject| format!("3.{subject},{subject}\n")).collect();
    assert_eq!(mixed(&format!("id,t\n{lines}")).unwrap().by_subject("id", "t").unwrap().len(), 12);
    assert_fails_with(mixed("id,t\n3.2,0\n3.20,1\n").unwrap().by_subject("id", "t"), &["`id`", "`categories`"]);
}
