// Ways for a panic to end, or not to. The first argument names one.
use std::io::BufRead;
use std::panic;
use std::sync::{Arc, Mutex};

#[inline(never)]
fn pick(items: &[u32], index: usize) -> u32 {
    items[index]
}

#[inline(never)]
fn fail() -> u32 {
    pick(&[1, 2, 3], std::env::args().count() + 4) + 1
}

fn survive() {
    assert!(panic::catch_unwind(fail).is_err());
}

const SIGTRAP: i32 = 5;

extern "C" fn ignore(_: i32) {}

extern "C" {
    fn signal(number: i32, handler: extern "C" fn(i32));
    fn sigblock(mask: i32);
    fn raise(number: i32);
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    match words[1].as_str() {
        "plain" => println!("{}", fail()),
        "literal" => panic!("out of cheese"),
        "number" => panic::panic_any(42u32),
        "bytes" => panic::panic_any(vec![1u8, 2, 3]),
        "empty" => panic!(""),
        "joined" => println!("{}", std::thread::spawn(fail).join().unwrap()),
        "joined-late" => {
            let first = std::thread::spawn(fail);
            while !first.is_finished() {}
            let _ = std::thread::spawn(|| panic!("ignored")).join();
            println!("{}", first.join().unwrap());
        }
        "trap-handler" => unsafe {
            signal(SIGTRAP, ignore);
            let _ = std::thread::spawn(|| {
                sigblock(!0);
                fail()
            })
            .join();
            raise(SIGTRAP);
        },
        "resumed" => panic::resume_unwind(std::thread::spawn(fail).join().unwrap_err()),
        "poisoned" => {
            let shared = Arc::new(Mutex::new(0));
            let theirs = shared.clone();
            let _ = std::thread::spawn(move || {
                let mut held = theirs.lock().unwrap();
                *held += fail();
            })
            .join();
            println!("{}", shared.lock().unwrap());
        }
        "hook-exits" => {
            panic::set_hook(Box::new(|_| std::process::exit(3)));
            fail();
        }
        "forked" => unsafe {
            if fork() == 0 {
                fail();
            }
            wait(&mut 0);
        },
        "survived" => survive(),
        "survived-in-thread" => assert!(std::thread::spawn(fail).join().is_err()),
        "survived-then-101" => {
            survive();
            std::process::exit(101);
        }
        "survived-then-literal" => {
            let _ = panic::catch_unwind(|| panic!("recovered from"));
            (0..100).for_each(|_| survive());
            panic!("out of cheese");
        }
        "survives" => {
            panic::set_hook(Box::new(|_| ()));
            for _ in 0..3 * (words.len() - 2) {
                std::thread::spawn(|| loop {
                    survive()
                });
            }
            println!("ready");
            for line in std::io::stdin().lock().lines() {
                survive();
                println!("{}", line.unwrap());
            }
        }
        _ => std::process::exit(101),
    }
}
