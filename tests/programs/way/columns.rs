// Sums a column of a table. It counts columns from 1 in one place, and from 0 in another.
use std::{env, fs};

struct Query {
    column: usize,
    scale: f64,
}

fn plan(header: &str, name: &str) -> Query {
    let names: Vec<&str> = header.split(',').collect();
    let place = names.iter().position(|each| *each == name).expect("no such column");
    let column = place + 1; // FAULT
    Query { column, scale: if name.ends_with("_cents") { 0.01 } else { 1.0 } }
}

fn total(rows: &[Vec<f64>], query: &Query) -> f64 {
    rows.iter().map(|row| row[query.column] * query.scale).sum()
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let text = fs::read_to_string(&arguments[1]).expect("cannot read the table");
    let mut lines = text.lines();
    let query = plan(lines.next().unwrap_or(""), &arguments[2]);
    let rows: Vec<Vec<f64>> =
        lines.map(|line| line.split(',').map(|cell| cell.parse().unwrap_or(0.0)).collect()).collect();
    println!("{}", total(&rows, &query));
}
