// A cursor is moved past the end of a grid, and a later look at it panics.
struct Grid {
    cells: Vec<u32>,
    cursor: usize,
}

#[inline(never)]
fn seek(grid: &mut Grid, row: usize, width: usize) {
    grid.cursor = row * width + 3; // origin
}

#[inline(never)]
fn current(grid: &Grid) -> u32 {
    grid.cells[grid.cursor]
}

fn main() {
    let width = 7 + std::env::args().count();
    let mut grid = Grid { cells: vec![0; 40], cursor: 0 };
    for row in 0..9 {
        seek(&mut grid, row, width);
        println!("{}", current(&grid));
    }
}
