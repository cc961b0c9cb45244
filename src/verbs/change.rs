//! `CHANGE`: how far each site's vector has turned between two years.
//!
//! Only keys and results are held. Vectors are read a piece at a time, and the rows as they go out.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use arrow::array::Array;
use landql_core::value::{Type, floats, vector_values};
use landql_core::words::{counted, excerpt, grouped, list};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{BATCH_ROWS, Batches, Expr, Needed, Operator, Pieces, Plan, RowLookup};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast;
use landql_learn::models::reduce;
use landql_learn::stats::dot;
use landql_storage::Direction;
use rayon::prelude::*;

use super::sample::Wanted;
use super::sharded::change::Ranks;
use super::{Series, sharded};
use crate::shards::refusal;

const COLUMNS: [(&str, Type); 2] = [("change", Type::Float), ("percentile", Type::Float)];

/// The most rows of a year that are taken from a subquery, whose rows have to be held.
const MOST_HELD: usize = 2_000_000;

/// What makes two rows the same site.
type Key = [u64; 2];

pub(super) struct Change {
    input: Plan,
    /// The earlier year and the later, each with its rows.
    years: [(i64, Plan); 2],
    embedding: Expr,
    /// The coordinates, or the `key` option's column.
    site: Wanted,
    /// Each later row that has an earlier one, with its change, largest first.
    found: OnceLock<Vec<(f64, u32)>>,
    /// For one region of a sharded table, the changes in all.
    ranks: Option<Ranks>,
}

pub(crate) fn change(
    planner: &Planner,
    clause: &ast::Change,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let options = planner.options(&clause.options, &["key"])?;
    let input = super::input(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let span = clause.years[0].span.to(clause.years[1].span);
    let embedding = Scope::new(planner, &input.fields).embedding("CHANGE")?.0;
    let no_year = || Error::invalid("CHANGE needs a column year, and there is none").at(span);
    let year = Expr::column(&input.fields, input.position("year").ok_or_else(no_year)?);
    let of_year = |written: &ast::Expr| {
        let number = planner.year(written)?;
        let rows = input.clone().filtered(vec![year.clone().equals(number)?]);
        Result::Ok((number, rows.embedded(Some(&Expr::column(&input.fields, embedding)))))
    };
    let mut years = [of_year(&clause.years[0])?, of_year(&clause.years[1])?];
    if years[0].0 == years[1].0 {
        return Err(Error::invalid("a change needs two different years").at(span));
    }
    years.sort_by_key(|year| year.0);
    let numbers = years.each_ref().map(|year| year.0);
    let key = options.name("key")?;
    let plan = Change::new(planner, input.clone(), years, key.as_ref(), None)?.plan();
    match (crate::shards::Sharded::of_plan(&input), key) {
        (Some(rows), Some(key)) => Err(refusal("CHANGE by a key", &rows.info().name).at(key.span)),
        (Some(rows), None) => Ok(sharded::change::plan(rows, numbers, plan.fields)),
        (None, _) => Ok(plan),
    }
}

/// That a year has no rows in a whole table, or among those picked, which have the `known` years.
pub(super) fn no_rows(year: i64, whole: bool, known: BTreeSet<i64>) -> Error {
    let which = if whole { "" } else { " among those picked, and CHANGE needs both years" };
    let error = Error::invalid(format!("there are no rows in {year}{which}"));
    match &Vec::from_iter(known.iter().map(i64::to_string))[..] {
        [] => error,
        years => error.help(format!("the years are {}", excerpt(&list(years, "and"), 200))),
    }
}

pub(super) fn note_alone(count: usize, [first, last]: [i64; 2], context: &Context) {
    if count > 0 {
        context.note(format!(
            "left out {} of {last} with no row of {first} at the same site; \
            OPTIONS (key = column) matches by a column",
            counted(count, "row")
        ));
    }
}

impl Change {
    pub fn new(
        planner: &Planner,
        input: Plan,
        years: [(i64, Plan); 2],
        key: Option<&ast::Name>,
        ranks: Option<Ranks>,
    ) -> Result<Self> {
        let scope = Scope::new(planner, &input.fields);
        let embedding = Expr::column(&input.fields, scope.embedding("CHANGE")?.0);
        let mut site = Wanted::default();
        let help = "or name the column that tells sites apart, with OPTIONS (key = column)";
        match key {
            Some(name) => site.group = Some(Series::named(&scope, name)?.expr),
            None => {
                site.coordinates = Some(scope.lon_lat("CHANGE").map_err(|error| error.help(help))?)
            }
        }
        drop(scope);
        Ok(Self { input, years, embedding, site, found: OnceLock::new(), ranks })
    }

    pub fn plan(self) -> Plan {
        Plan::new(super::followed_by(&self.input, &COLUMNS), self)
    }

    /// Every change, largest first.
    pub fn changes(&self, context: &Arc<Context>) -> Result<Vec<f64>> {
        let later = self.rows(1, self.input.needing([]), context)?;
        Ok(self.compare(&later, context)?.into_iter().map(|found| found.0).collect())
    }

    /// The rows of the earlier year or the later, with these columns too.
    fn rows(&self, which: usize, needed: Needed, context: &Arc<Context>) -> Result<Pieces> {
        let (year, plan) = &self.years[which];
        let most = if plan.local_rows().is_some() { u32::MAX as usize } else { MOST_HELD };
        let needed = Expr::need(self.site.exprs().chain([&self.embedding]), needed);
        match Pieces::sample(plan, &needed, most, 0, context)? {
            (_, 0) => Err(self.no_rows(*year, context)?),
            (_, total) if total > most => Err(Error::invalid(format!(
                "CHANGE takes at most {} rows a year from a subquery",
                grouped(most)
            ))
            .help("store them with CREATE TABLE AS, or pick them with WHERE")),
            (pieces, _) => Ok(pieces),
        }
    }

    fn no_rows(&self, year: i64, context: &Arc<Context>) -> Result<Error> {
        let column = self.input.position("year").map(|at| Expr::column(&self.input.fields, at));
        let needed = Expr::need(&column, self.input.needing([]));
        let (some, _) = Pieces::sample(&self.input, &needed, MOST_HELD, 0, context)?;
        let wanted = Wanted { year: column, ..Wanted::default() };
        let known = wanted.gather(&some, context)?.at.distinct_years().into_iter().map(i64::from);
        Ok(no_rows(year, self.input.whole_table().is_some(), known.collect()))
    }

    /// Each row's site, if it has one.
    fn keys(&self, pieces: &Pieces, piece: usize) -> Result<Vec<Option<Key>>> {
        let Some(column) = &self.site.group else {
            let at = self.site.read(pieces, piece)?.at;
            return Ok((0..at.points.len())
                .map(|row| at.point(row).map(|point| point.key()))
                .collect());
        };
        let values = column.evaluate(&pieces.read(piece, [column])?)?;
        let hashers = [1, 2].map(|seed| ahash::RandomState::with_seeds(seed, 3, 5, 7));
        let key = |row| {
            hashers
                .each_ref()
                .map(|hasher| BuildHasher::hash_one(hasher, Value::of(&values, row).literal()))
        };
        Ok((0..values.len()).map(|row| values.is_valid(row).then(|| key(row))).collect())
    }

    fn compare(&self, later: &Pieces, context: &Arc<Context>) -> Result<Vec<(f64, u32)>> {
        let earlier = self.rows(0, self.input.needing([]), context)?;
        let mut sites: Vec<(Key, u32)> = Vec::with_capacity(earlier.rows());
        context.begin("Comparing years", (earlier.count() + later.count()) as u64);
        let numbered = |piece| {
            Ok(self.keys(&earlier, piece)?.into_iter().zip(earlier.starts()[piece] as u32..))
        };
        reduce(earlier.count(), usize::MAX, context, numbered, |keys| {
            sites.extend(keys.filter_map(|(key, row)| Some((key?, row))));
            Ok(())
        })?;
        sites.par_sort_unstable();

        let shelf = earlier.shelf()?;
        let of_piece = |piece| self.changes_in(later, piece, &sites, &shelf);
        let mut found: Vec<(f64, u32)> = Vec::new();
        reduce(later.count(), usize::MAX, context, of_piece, |more| {
            found.extend(more);
            Ok(())
        })?;
        found.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        Ok(found)
    }

    /// The changes in one piece of the later rows, given the earlier rows in the order of `sites`.
    fn changes_in(
        &self,
        later: &Pieces,
        piece: usize,
        sites: &[(Key, u32)],
        earlier: &RowLookup,
    ) -> Result<Vec<(f64, u32)>> {
        let same = |key: Key| {
            let rest = &sites[sites.partition_point(|site| site.0 < key)..];
            Vec::from_iter(rest.iter().take_while(|site| site.0 == key).map(|site| site.1))
        };
        // Many rows may share a site, whose earlier rows are then read and pooled once.
        let keys = self.keys(later, piece)?.into_iter().zip(0_u32..);
        let mut own = Vec::from_iter(keys.filter_map(|(key, row)| Some((key?, row))));
        own.sort_unstable();
        let groups = own.chunk_by(|a, b| a.0 == b.0);
        let groups = Vec::from_iter(groups.map(|rows| (rows, same(rows[0].0))));
        let matched = Vec::from_iter(groups.iter().flat_map(|group| &group.1).copied());
        let needed = self.input.needing(self.embedding.columns());
        let before = self.embedding.evaluate(&earlier.read(&matched, &needed)?)?;
        let after = self.embedding.evaluate(&later.read(piece, [&self.embedding])?)?;
        let (before, dimension) = vector_values(&before);
        let (after, _) = vector_values(&after);
        let mut before = before.chunks(dimension);
        let mut changes = Vec::new();
        for (rows, matches) in groups {
            let mut mean = vec![0.0; dimension];
            for unit in before.by_ref().take(matches.len()).filter_map(Direction::new) {
                mean.iter_mut().zip(unit.axes()).for_each(|(sum, axis)| *sum += axis);
            }
            for &(_, row) in rows {
                let vector = &after[row as usize * dimension..][..dimension];
                let Some(unit) = Direction::new(vector) else { continue };
                let cosine = dot(&unit.axes()[..dimension], &mean) / dot(&mean, &mean).sqrt();
                if !cosine.is_nan() {
                    let change = ((1.0 - cosine) * 1e12).round() / 1e12 + 0.0;
                    changes.push((change, later.starts()[piece] as u32 + row));
                }
            }
        }
        Ok(changes)
    }
}

impl Operator for Change {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Change between {} and {}", self.years[0].0, self.years[1].0))
    }

    fn inputs(&self) -> Vec<&Plan> {
        self.years.iter().map(|year| &year.1).collect()
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let own = needed[..self.input.fields.len()].to_vec();
        let later = self.rows(1, own.clone(), context)?;
        if self.found.get().is_none() {
            let found = self.compare(&later, context)?;
            if self.ranks.is_none() {
                note_alone(
                    later.rows() - found.len(),
                    self.years.each_ref().map(|year| year.0),
                    context,
                );
            }
            let _ = self.found.set(found);
        }
        let shelf = later.shelf()?;
        let context = context.clone();
        let count = self.found.get().map_or(0, Vec::len);
        Ok(Box::new((0..count).step_by(BATCH_ROWS).map(move |start| {
            context.check()?;
            let all = self.found.get().expect("just found");
            let some = &all[start..count.min(start + BATCH_ROWS)];
            let percentile = |&(change, _): &(f64, u32)| {
                let [above, through, count] = match &self.ranks {
                    Some(ranks) => ranks.place(change),
                    None => [
                        all.partition_point(|one| one.0 > change),
                        all.partition_point(|one| one.0 >= change),
                        count,
                    ],
                };
                100.0 - 50.0 * (above + through) as f64 / count as f64
            };
            let mut batch = shelf.read(&Vec::from_iter(some.iter().map(|one| one.1)), &own)?;
            let added =
                [some.iter().map(|one| one.0).collect(), some.iter().map(percentile).collect()];
            batch.columns.extend(added.map(|values| Some(floats(values, None))));
            Ok(batch)
        })))
    }
}
