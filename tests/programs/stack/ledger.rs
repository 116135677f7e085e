// A panic in a method of a generic type, under a trait's method, a closure and an iterator.
mod books {
    pub struct Ledger<T> {
        pub rows: Vec<T>,
    }
    pub trait Audit {
        fn audit(&self, row: usize) -> u32;
    }
    impl<T: Copy> Ledger<T> {
        #[inline(never)]
        pub fn row(&self, row: usize) -> T {
            self.rows[row]
        }
    }
    impl Audit for Ledger<u32> {
        #[inline(never)]
        fn audit(&self, row: usize) -> u32 {
            (0..row).map(|each| self.row(each)).sum()
        }
    }
}

fn main() {
    use books::Audit;
    let ledger = books::Ledger { rows: vec![1u32, 2] };
    std::process::exit(ledger.audit(std::env::args().count() + 4) as i32);
}
