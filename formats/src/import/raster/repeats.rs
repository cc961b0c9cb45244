//! The cells of a window that must not become rows, because their ground and year have one.
//!
//! That row comes from [another file](super::overlap) of the import, or is in the table already.
//! The table's rows are found by its block statistics, and are looked for only if it has had a
//! raster with the same pixels.

use landql_core::Result;
use landql_core::value::numbers;
use landql_geo::{Point, Rect};
use landql_storage::{Column, PixelGrid, Rows, Table, Zone};

use super::agreement::{Agreement, PER_WINDOW, scattered};
use super::{Job, Sum, overlap};
use crate::import::tally::Tally;
use crate::raster::{Block, Span};

/// A site is a cell's if it is within this share of the cell's side from its centre.
const OFF_CENTRE: f64 = 0.05;

/// Where a cell's row is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    OtherFile,
    Table,
}

pub(super) struct Repeats {
    span: Span,
    /// For each cell, row by row; or empty if there are no repeats.
    holders: Vec<Option<Holder>>,
    /// Between some of the table's rows and the vectors that the file gives them.
    pub with_table: Agreement,
}

impl Repeats {
    /// `table` is as it was before the import, and `block` has the job's pixels.
    pub fn find(job: &Job, block: &Block, table: &Table) -> Result<Self> {
        let span = job.layer.cells(&job.window);
        let mut this = Self { span, holders: Vec::new(), with_table: Agreement::default() };
        let grids = &table.info().provenance.grids;
        if grids.iter().any(|grid| share_pixels(grid, &job.layer.grid)) {
            this.mark_stored(job, block, table)?;
        }
        overlap::mark_won(job, &mut this)?;
        Ok(this)
    }

    fn index(&self, [column, row]: [i64; 2]) -> usize {
        let [columns, rows] = &self.span;
        ((row - rows.start) * (columns.end - columns.start) + column - columns.start) as usize
    }

    #[inline]
    pub fn holder(&self, cell: [i64; 2]) -> Option<Holder> {
        if self.holders.is_empty() { None } else { self.holders[self.index(cell)] }
    }

    pub fn mark(&mut self, cell: [i64; 2], holder: Holder) {
        let cells = self.span.iter().map(|side| (side.end - side.start) as usize).product();
        self.holders.resize(cells, None);
        let index = self.index(cell);
        self.holders[index] = Some(holder);
    }

    /// Marks the cells that the table has, and compares a spread of them.
    fn mark_stored(&mut self, job: &Job, block: &Block, table: &Table) -> Result<()> {
        let info = table.info();
        let Some((lon, lat)) = info.column("lon").zip(info.column("lat")) else { return Ok(()) };
        let ground = Ground {
            table,
            lon,
            lat,
            years: info.column("year"),
            rect: job.layer.rect(&job.window),
            year: job.layer.year.map(|year| year as f64),
        };

        let mut stored_cells = Vec::new();
        ground.for_each_site(|position, site| {
            if let Some(cell) = self.cell_centred_on(job, site) {
                self.mark(cell, Holder::Table);
                stored_cells.push((position, cell));
            }
        })?;

        for index in scattered(stored_cells.len()) {
            let (position, cell) = stored_cells[index];
            let sum = Sum::of_cell(job.layer, &job.window, block, cell, &mut Tally::default());
            // A fault in a pixel that is not to be imported is no matter.
            let whole = sum.ok().filter(|sum| sum.is_whole(job.layer));
            if let Some(vector) = whole.and_then(|sum| sum.vector()) {
                let stored = table.read_axes(0..table.dimension(), &Rows::at([position]))?;
                self.with_table.compare(&stored, &vector);
            }
            if self.with_table.compared == PER_WINDOW {
                break;
            }
        }
        Ok(())
    }

    fn cell_centred_on(&self, job: &Job, site: Point) -> Option<[i64; 2]> {
        let projection = &job.layer.raster.projection;
        projection.spellings(projection.position(site)?).find_map(|position| {
            let at = job.layer.grid.position(position);
            let cell = at.map(|at| at.floor() as i64);
            let fits = |axis: usize| {
                self.span[axis].contains(&cell[axis])
                    && (at[axis] - at[axis].floor() - 0.5).abs() < OFF_CENTRE
            };
            (fits(0) && fits(1)).then_some(cell)
        })
    }
}

/// Whether two grids have the same pixels, though they may start elsewhere or run the other way.
pub(super) fn share_pixels(first: &PixelGrid, second: &PixelGrid) -> bool {
    let corner = first.position(second.origin);
    let fits = |axis: usize| {
        ((first.step[axis] / second.step[axis]).abs() - 1.0).abs() < 1e-6
            && (corner[axis] - corner[axis].round()).abs() < OFF_CENTRE
    };
    first.crs == second.crs && fits(0) && fits(1)
}

/// A table's rows in some rectangle and year.
struct Ground<'a> {
    table: &'a Table,
    lon: &'a Column,
    lat: &'a Column,
    years: Option<&'a Column>,
    rect: Rect,
    /// `None` stands for the rows that have no year.
    year: Option<f64>,
}

impl Ground<'_> {
    /// Calls `each` with the position and the site of each row.
    fn for_each_site(&self, mut each: impl FnMut(usize, Point)) -> Result<()> {
        let mut zones: Vec<Zone> = self.table.zones().collect();
        while let Some(zone) = zones.pop() {
            if !self.may_be_in(zone)? {
                continue;
            }
            if !zone.is_block() {
                zones.extend(self.table.split(zone));
                continue;
            }

            let blocks: Vec<_> = self.table.blocks(zone).collect();
            let rows = Rows::of(&blocks);
            let read = |column| self.table.read(column, &rows).map(|values| numbers(&values));
            let lons = read(self.lon)?;
            let lats = read(self.lat)?;
            let years = self.years.map(read).transpose()?;
            for (row, position) in rows.positions().enumerate() {
                let site = Point { lon: lons[row], lat: lats[row] };
                let year = years.as_ref().map(|years| years[row]).filter(|year| !year.is_nan());
                if year == self.year && self.rect.meets(Rect::at(site)) {
                    each(position, site);
                }
            }
        }
        Ok(())
    }

    fn may_be_in(&self, zone: Zone) -> Result<bool> {
        let bounds = |column| self.table.bounds(column, zone);
        let may_have_year = match (self.years.map(bounds).transpose()?, self.year) {
            (Some(years), Some(year)) => (years.min..=years.max).contains(&year),
            (Some(years), None) => years.nulls > 0 || years.min > years.max,
            (None, year) => year.is_none(),
        };
        let rect = Rect::of(bounds(self.lon)?.range(), bounds(self.lat)?.range());
        Ok(may_have_year && rect.is_some_and(|rect| rect.meets(self.rect)))
    }
}
