#[inline(never)]
fn pick(items: &[u32], index: usize, label: &str, limit: Option<u8>) -> u32 {
    items[index] + label.len() as u32 + limit.unwrap_or(0) as u32
}

fn main() {
    let way = std::env::args().nth(1).unwrap();
    match way.as_str() {
        "constant" => panic!("plain words"),
        "formatted" => panic!("{} went wrong", way),
        _ => println!("{}", pick(&[1, 2], way.len(), "tea", Some(3))),
    }
}
