//! The rows that each site has in the latest of the years so far, which later rows are compared with.

use ahash::AHashMap;
use arrow::array::ArrayRef;
use landql_core::{Context, Result};
use landql_engine::exec::{NO_SITE, Pieces, SiteNumbers};
use landql_learn::parallel::map_reduce;

use crate::verbs::rows::LocationColumns;

const NO_ROW: u32 = u32::MAX;

pub(super) struct Sites<'a> {
    columns: &'a LocationColumns,
    numbers: SiteNumbers,
    /// By the site's number.
    first_rows: Vec<u32>,
    /// The other rows of those sites that have several in one year.
    further_rows: AHashMap<u32, Vec<u32>>,
}

impl<'a> Sites<'a> {
    /// None yet, to be told apart by these columns.
    pub fn new(columns: &'a LocationColumns) -> Self {
        let numbers = SiteNumbers::new(columns.exprs());
        Self { columns, numbers, first_rows: Vec::new(), further_rows: AHashMap::new() }
    }

    /// The site of each row. Those that are new are added, with no rows as yet.
    pub fn number(&mut self, rows: &Pieces, context: &Context) -> Result<Vec<u32>> {
        let columns = self.columns;
        let mut sites = Vec::with_capacity(rows.rows());
        let read = |piece| read_sites(columns, rows, piece);
        map_reduce(rows.count(), usize::MAX, context, read, |keys| {
            sites.extend(self.numbers.number(&keys)?);
            Ok(())
        })?;

        self.first_rows.resize(self.end(), NO_ROW);
        Ok(sites)
    }

    /// The site of each row of a piece, among those that have been added.
    pub fn find(&self, rows: &Pieces, piece: usize) -> Result<Vec<u32>> {
        Ok(self.numbers.find(&read_sites(self.columns, rows, piece)?))
    }

    /// Makes a year's rows the latest of their sites. Other sites keep the rows that they had.
    pub fn advance(&mut self, sites: &[u32], rows: impl Iterator<Item = u32>) {
        for &site in sites.iter().filter(|&&site| site != NO_SITE) {
            self.first_rows[site as usize] = NO_ROW;
        }
        self.further_rows.retain(|&site, _| self.first_rows[site as usize] != NO_ROW);

        for (&site, row) in sites.iter().zip(rows).filter(|&(&site, _)| site != NO_SITE) {
            match &mut self.first_rows[site as usize] {
                first if *first == NO_ROW => *first = row,
                _ => self.further_rows.entry(site).or_default().push(row),
            }
        }
    }

    /// No site's number is this great.
    pub fn end(&self) -> usize {
        self.numbers.end()
    }

    /// How many sites have rows.
    pub fn count(&self) -> usize {
        self.first_rows.iter().filter(|&&row| row != NO_ROW).count()
    }

    /// The first of a site's rows, if it is a site and has any.
    #[inline]
    pub fn first_row(&self, site: u32) -> Option<u32> {
        self.first_rows.get(site as usize).copied().filter(|&row| row != NO_ROW)
    }

    /// The rest of them.
    #[inline]
    pub fn further_rows(&self, site: u32) -> &[u32] {
        if self.further_rows.is_empty() {
            return &[];
        }
        self.further_rows.get(&site).map_or(&[], Vec::as_slice)
    }
}

fn read_sites(columns: &LocationColumns, rows: &Pieces, piece: usize) -> Result<Vec<ArrayRef>> {
    let batch = rows.read(piece, columns.exprs())?;
    columns.exprs().map(|column| column.evaluate(&batch)).collect()
}
