// Rust's locks note no holder.
use std::sync::{Arc, Barrier, Mutex, Once};
use std::thread;

static ACCOUNTS: Mutex<u64> = Mutex::new(0);
static JOURNAL: Mutex<u64> = Mutex::new(0);
static SETUP: Once = Once::new();

fn lock_both(first: &Mutex<u64>, second: &Mutex<u64>, both: &Barrier) {
    let _first = first.lock();
    both.wait();
    let _second = second.lock();
}

fn main() {
    if std::env::args().any(|word| word == "once") {
        SETUP.call_once(|| thread::spawn(|| SETUP.call_once(|| ())).join().unwrap());
    }
    let both = Arc::new(Barrier::new(2));
    let others = both.clone();
    thread::spawn(move || lock_both(&ACCOUNTS, &JOURNAL, &others));
    lock_both(&JOURNAL, &ACCOUNTS, &both);
}
