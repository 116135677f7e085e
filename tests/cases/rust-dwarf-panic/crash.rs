mod bank {
    pub struct Ledger {
        pub balance: i32,
    }

    impl Ledger {
        pub fn withdraw(&self, amount: i32) {
            let short = amount - self.balance;
            panic!("short by {}", short); //@ crash::bank::Ledger::withdraw amount=42
        }
    }
}

fn main() {
    bank::Ledger { balance: 10 }.withdraw(42); //@ crash::main
}
