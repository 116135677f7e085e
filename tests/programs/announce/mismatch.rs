// With -Ztreat-err-as-bug, any rustc reports the mismatch and then panics.
fn retry(attempts: u8, _: u8) {}

pub fn poll(first: u8) {
    retry(first, "second");
}
