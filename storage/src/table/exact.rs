//! Compares a table's vectors with constant ones, on the stored codes and without an index.

use std::ops::Range;

use super::Table;
use crate::kernel::{PANEL, Product, WeightPanel};
use crate::search::{TopK, scan_batch, screen};
use crate::segment::Segment;
use crate::vectors::stride;
use crate::{
    BLOCK, Block, Direction, Error, Found, Kernels, Result, RowList, Search, Selection, Watch,
};

/// Fewer vectors of weights than this are quicker one at a time.
const FEWEST_IN_PANEL: usize = 5;

impl Table {
    /// The best `k` rows that reach a floor, for each of many directions. The queries share their
    /// passes over the rows.
    pub fn search_exactly(
        &self,
        directions: &[Direction],
        k: usize,
        floor: f64,
        among: Option<&Selection>,
        watch: &dyn Watch,
    ) -> Result<Vec<Found>> {
        let mut bests = Vec::with_capacity(directions.len());
        for direction in directions {
            self.check_axes(direction)?;
            bests.push(TopK::new(
                &self.data,
                Search { direction, k, floor, among: None, recall: 1.0 },
            ));
        }

        let blocks = among.unwrap_or_else(|| self.all()).blocks();
        scan_batch(&self.data, blocks, bests, watch)
    }

    /// The rows of some blocks whose similarity may reach a floor: all that do, and a few that fall
    /// just short.
    pub fn screen(&self, direction: &Direction, floor: f64, blocks: &[Block]) -> Result<RowList> {
        self.check_axes(direction)?;
        if floor <= -1.0 {
            return Ok(RowList::of(blocks));
        }
        screen(&self.data, blocks, direction, floor)
    }

    /// The similarity of each of the rows, just as a search reports it.
    pub fn cosines(&self, direction: &Direction, rows: &RowList) -> Result<Vec<f64>> {
        self.check_axes(direction)?;
        let mut cosines = vec![0.0; rows.count()];
        for Run { segment, block, offsets, among_all } in self.runs(rows) {
            let codes = segment.codes(block)?;
            let out = &mut cosines[among_all];
            Kernels::best().products(Product::Cosine, &direction.unit, codes, offsets, out);
        }
        Ok(cosines)
    }

    /// For each of the rows in turn, its embedding's dot product with each vector of weights.
    ///
    /// The sums are in double precision, and the same on every processor.
    pub fn dots(&self, weights: &[impl AsRef<[f64]>], rows: &RowList) -> Result<Vec<f64>> {
        let mut padded = Vec::with_capacity(weights.len());
        for weights in weights {
            let mut weights = weights.as_ref().to_vec();
            if weights.len() != self.dimension() || weights.is_empty() {
                let table = &self.info().name;
                return Err(Error::Invalid(format!("the weights do not fit {table}'s embedding")));
            }
            weights.resize(stride(weights.len()), 0.0);
            padded.push(weights);
        }

        let outputs = weights.len();
        let panel = (FEWEST_IN_PANEL..=PANEL).contains(&outputs).then(|| WeightPanel::new(&padded));
        let mut dots = vec![0.0; rows.count() * outputs];
        let mut of_panel = Vec::new();
        let mut of_output = Vec::new();
        for Run { segment, block, offsets, among_all } in self.runs(rows) {
            let codes = segment.codes(block.clone())?;
            let units = segment.units(block, offsets)?;
            let out = &mut dots[among_all.start * outputs..among_all.end * outputs];

            if let Some(panel) = &panel {
                of_panel.resize(offsets.len(), [0.0; PANEL]);
                panel.dots(codes, offsets, &mut of_panel);
                for ((out, dots), unit) in out.chunks_exact_mut(outputs).zip(&of_panel).zip(&units)
                {
                    out.iter_mut().zip(dots).for_each(|(out, dot)| *out = dot * unit);
                }
                continue;
            }
            of_output.resize(offsets.len(), 0.0);
            for (output, weights) in padded.iter().enumerate() {
                Kernels::best().products(Product::Dot, weights, codes, offsets, &mut of_output);
                for ((out, dot), unit) in out.chunks_exact_mut(outputs).zip(&of_output).zip(&units)
                {
                    out[output] = dot * unit;
                }
            }
        }
        Ok(dots)
    }

    fn runs<'a>(&'a self, rows: &'a RowList) -> impl Iterator<Item = Run<'a>> {
        let mut among_all = 0..0;
        rows.runs().map(move |(block, offsets)| {
            let (segment, first_row) = self.data.locate(block * BLOCK);
            among_all = among_all.end..among_all.end + offsets.len();
            let block = segment.rows_of(first_row / BLOCK);
            Run { segment, block, offsets, among_all: among_all.clone() }
        })
    }
}

/// Rows of a list that follow each other, and share a block.
struct Run<'a> {
    segment: &'a Segment,
    /// The segment's rows that make up the block.
    block: Range<usize>,
    offsets: &'a [u32],
    /// Where they are in the list.
    among_all: Range<usize>,
}
