// Panics in one function, in the way that its argument names.
fn main() {
    let way = std::env::args().nth(1).unwrap_or_default();
    let zero = std::env::args().count() - 2;
    let empty: Vec<usize> = Vec::new();
    let result = match way.as_str() {
        "divide" => 10 / zero,
        "index" => empty[zero],
        "unwrap" => *empty.first().unwrap(),
        "expect" => *empty.first().expect("no first item"),
        _ => panic!("no such way as {}", way),
    };
    println!("{}", result);
}
