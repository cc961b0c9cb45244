//! Single-linkage clustering of the occupied cells of a grid.
//!
//! Cells are sorted by row and column. One sweep then joins each to those within reach in its own
//! row and the rows after it, so the work grows with the cells and not with their pairs.

/// An occupied cell of a grid.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub row: i64,
    pub column: i64,
    pub key: u64,
}

/// How near two cells must be to be linked.
#[derive(Clone, Copy)]
pub(super) struct Link {
    /// Cells are first merged into squares with 2 to this power along a side, which is quicker.
    pub coarsening: u32,
    /// The distance, in those squares.
    pub reach: i64,
}

/// The rectangle round some cells, with its last row and column included.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub south: i64,
    pub north: i64,
    pub west: i64,
    pub east: i64,
}

impl Bounds {
    pub fn of(cells: &[Cell]) -> Self {
        let mut bounds = Self { south: i64::MAX, north: i64::MIN, west: i64::MAX, east: i64::MIN };
        for cell in cells {
            bounds.south = bounds.south.min(cell.row);
            bounds.north = bounds.north.max(cell.row);
            bounds.west = bounds.west.min(cell.column);
            bounds.east = bounds.east.max(cell.column);
        }
        bounds
    }

    /// Its longer side, in cells.
    pub fn width(self) -> i64 {
        (self.north - self.south).max(self.east - self.west) + 1
    }

    /// How many rows or columns apart the two are, whichever is more. Negative if they overlap.
    pub fn gap_to(self, other: Self) -> i64 {
        let rows = (self.south - other.north).max(other.south - self.north);
        let columns = (self.west - other.east).max(other.west - self.east);
        rows.max(columns)
    }
}

/// Splits cells into sets, in each of which a chain of links leads from any cell to any other.
pub(super) fn linked_sets(mut cells: Vec<Cell>, link: Link) -> Vec<Vec<Cell>> {
    let square_of = |cell: &Cell| (cell.row >> link.coarsening, cell.column >> link.coarsening);
    cells.sort_by_key(square_of);
    let members: Vec<&[Cell]> = cells.chunk_by(|a, b| square_of(a) == square_of(b)).collect();
    let squares: Vec<(i64, i64)> = members.iter().map(|cells| square_of(&cells[0])).collect();

    let mut components = UnionFind::new(squares.len());
    for rows_apart in 0..=link.reach {
        // Adding 1 lets a reach of 1 take in the squares that touch at a corner.
        let columns_apart = (link.reach.pow(2) + 1 - rows_apart.pow(2)).isqrt();
        let mut first = 0;
        for (index, &(row, column)) in squares.iter().enumerate() {
            let from = (row + rows_apart, column - columns_apart);
            let to = (row + rows_apart, column + columns_apart);
            while first < squares.len() && squares[first] < from {
                first += 1;
            }
            for other in (first..squares.len()).take_while(|&other| squares[other] <= to) {
                components.join(index, other);
            }
        }
    }

    let mut sets = vec![Vec::new(); squares.len()];
    for (index, cells) in members.into_iter().enumerate() {
        sets[components.root(index)].extend_from_slice(cells);
    }
    sets.retain(|set| !set.is_empty());
    sets
}

/// Disjoint sets of indexes, each named by its least.
struct UnionFind {
    parents: Vec<usize>,
}

impl UnionFind {
    fn new(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    fn root(&mut self, mut index: usize) -> usize {
        while self.parents[index] != index {
            self.parents[index] = self.parents[self.parents[index]];
            index = self.parents[index];
        }
        index
    }

    fn join(&mut self, a: usize, b: usize) {
        let a = self.root(a);
        let b = self.root(b);
        self.parents[a.max(b)] = a.min(b);
    }
}
