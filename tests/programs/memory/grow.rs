// Keeps every buffer, until the allocator refuses one.
fn main() {
    let mut buffers = Vec::with_capacity(10_000);
    loop {
        buffers.push(vec![1u8; 50_000]);
    }
}
