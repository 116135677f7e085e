// One of each of the standard library's types, in a struct that the crashing function is given.
#![allow(dead_code)]
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::ffi::{CString, OsString};
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, RwLock};

struct Point { x: i32, y: i32 }
struct Meters(u32);
enum State { New, Failed(String), Moved { to: Point }, Pair(u8, u8) }
enum Colour { Red, Green }
trait Shape { fn area(&self) -> i32; }
impl Shape for Point { fn area(&self) -> i32 { self.x * self.y } }

struct All<'a> {
    string: String, empty_string: String, text: &'a str, boxed_text: Box<str>,
    vec: Vec<u32>, empty_vec: Vec<u32>, strings: Vec<String>, units: Vec<()>,
    slice: &'a [u32], boxed_slice: Box<[i16]>, array: [u8; 3], borrowed_vec: &'a Vec<u32>,
    deque: VecDeque<i32>, list: LinkedList<i32>, heap: BinaryHeap<i32>,
    hash_map: HashMap<String, i32>, empty_hash_map: HashMap<i32, i32>, hash_set: HashSet<i32>,
    btree_map: BTreeMap<i32, &'a str>, empty_btree_map: BTreeMap<i32, i32>, btree_set: BTreeSet<u16>,
    boxed: Box<Point>, rc: Rc<i32>, shared_text: Rc<str>, shared_slice: Arc<[u64]>, arc: Arc<Point>,
    weak: Weak<i32>, expired: Weak<i32>,
    cell: Cell<i32>, ref_cell: RefCell<Vec<i32>>, mutex: Mutex<i32>, rw_lock: RwLock<String>,
    atomic: AtomicU32,
    some: Option<String>, none: Option<String>, some_number: Option<u8>, some_box: Option<Box<i32>>,
    error: Result<i32, String>, new: State, failed: State, moved: State, pair: State, colour: Colour,
    tuple: (i32, &'a str), meters: Meters, cow: Cow<'a, str>,
    shape: Box<dyn Shape>, borrowed_shape: &'a dyn Shape, shared_shape: Rc<dyn Shape>,
    path: &'a Path, path_buf: PathBuf, os_string: OsString, c_string: CString,
}

static mut CRASHES: u32 = 3;

#[inline(never)]
fn crash(all: &All, locked: &Mutex<i32>, large: &BTreeMap<u32, u32>, nowhere: *const i32) -> i32 {
    unsafe {
        CRASHES += 1;
        std::arch::asm!("/* {} {} {} */", in(reg) all, in(reg) locked, in(reg) large);
        let read = std::ptr::read_volatile(nowhere);
        std::arch::asm!("/* {} {} {} */", in(reg) all, in(reg) locked, in(reg) large);
        read + all.shape.area() + all.borrowed_shape.area() + all.shared_shape.area()
    }
}

fn main() {
    let numbers = vec![10, 20, 30];
    let corner = Point { x: 5, y: 6 };
    let rc = Rc::new(7);
    let mut deque = VecDeque::with_capacity(4);
    deque.extend([2, 3]);
    deque.push_front(1); // so that it wraps around
    let all = All {
        string: "alice ".into(), empty_string: String::new(), text: "grüße", boxed_text: "box".into(),
        vec: numbers.clone(), empty_vec: vec![], strings: vec!["a".into(), "b".into()], units: vec![(), ()],
        slice: &numbers[1..], boxed_slice: Box::new([-1, 2]), array: [1, 2, 3], borrowed_vec: &numbers,
        deque, list: [4, 5].into(), heap: [9].into(),
        hash_map: [("x".into(), 1), ("y".into(), 2)].into(), empty_hash_map: HashMap::new(),
        hash_set: [11, 12, 13].into(),
        btree_map: [(2, "two"), (1, "one")].into(), empty_btree_map: BTreeMap::new(),
        btree_set: (1..=14).collect(),
        boxed: Box::new(Point { x: 1, y: 2 }), weak: Rc::downgrade(&rc), rc: rc.clone(),
        shared_text: "shared".into(), shared_slice: vec![8, 9].into(), arc: Arc::new(Point { x: 3, y: 4 }),
        expired: Weak::new(),
        cell: Cell::new(5), ref_cell: RefCell::new(vec![6]), mutex: Mutex::new(8),
        rw_lock: RwLock::new("open".into()), atomic: AtomicU32::new(42),
        some: Some("WELCOME".into()), none: None, some_number: Some(3), some_box: Some(Box::new(4)),
        error: Err("no".into()), new: State::New, failed: State::Failed("declined".into()),
        moved: State::Moved { to: Point { x: 7, y: 8 } }, pair: State::Pair(1, 2), colour: Colour::Green,
        tuple: (1, "two"), meters: Meters(9), cow: Cow::Borrowed("moo"),
        shape: Box::new(Point { x: 2, y: 3 }), borrowed_shape: &corner,
        shared_shape: Rc::new(Point { x: 4, y: 1 }),
        path: Path::new("/etc"), path_buf: "/etc/shop.conf".into(), os_string: "os".into(),
        c_string: CString::new("c").unwrap(),
    };
    let locked = Mutex::new(1);
    let _guard = locked.lock();
    let large = (0..5000).map(|n| (n, n * n)).collect();
    let nowhere = (std::env::args().count() * 16) as *const i32;
    std::process::exit(crash(&all, &locked, &large, nowhere));
}
