//! `CHANGE`: how far each site's vector has turned between two years.
//!
//! Only keys and results are held. Vectors are read a piece at a time, and the rows as they go out.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use arrow::array::Array;
use landql_grammar::ast;
use landql_storage::{Direction, Watch};
use rayon::prelude::*;

use super::Series;
use super::sample::Wanted;
use crate::context::Context;
use crate::error::list;
use crate::exec::{BATCH_ROWS, Batches, Expr, Needed, Operator, Pieces, Plan};
use crate::models::reduce;
use crate::plan::{Options, Planner, Scope};
use crate::stats::dot;
use crate::value::{Type, floats, vector_values};
use crate::words::{counted, excerpt, grouped};
use crate::{Error, Result, Value};

const COLUMNS: [(&str, Type); 2] = [("change", Type::Float), ("percentile", Type::Float)];

/// The most rows of a year that are taken from a subquery, whose rows have to be held.
const MOST_HELD: usize = 2_000_000;

/// What makes two rows the same site.
type Key = [u64; 2];

struct Change {
    input: Plan,
    /// The earlier year and the later, each with its rows.
    years: [(i64, Plan); 2],
    year: Expr,
    embedding: Expr,
    /// The coordinates, or the `key` option's column.
    site: Wanted,
    /// Each later row that has an earlier one, with its change, largest first.
    found: OnceLock<Vec<(f64, u32)>>,
}

pub(crate) fn change(
    planner: &Planner,
    clause: &ast::Change,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let options = Options::new(planner, &clause.options, &["key"])?;
    let input = super::input(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let (scope, span) =
        (Scope::new(planner, &input.fields), clause.years[0].span.to(clause.years[1].span));
    let embedding = Expr::column(&input.fields, scope.embedding("CHANGE")?.0);
    let year = input
        .position("year")
        .ok_or_else(|| Error::invalid("CHANGE needs a column year, and there is none").at(span))?;
    let year = Expr::column(&input.fields, year);
    let site = match options.name("key")? {
        Some(name) => {
            Wanted { group: Some(Series::named(&scope, &name)?.expr), ..Wanted::default() }
        }
        None => {
            let help = "or name the column that tells sites apart, with OPTIONS (key = column)";
            Wanted {
                coordinates: Some(scope.lon_lat("CHANGE").map_err(|error| error.help(help))?),
                ..Wanted::default()
            }
        }
    };
    let of_year = |written: &ast::Expr| {
        let number = planner
            .constant(written)?
            .as_i64()
            .ok_or_else(|| Error::invalid("expected a year").at(written.span))?;
        let nullable = input.as_scan().is_none().then(|| embedding.clone().not_null());
        Result::Ok((
            number,
            input
                .clone()
                .filtered([year.clone().equals(number)?].into_iter().chain(nullable).collect()),
        ))
    };
    let mut years = [of_year(&clause.years[0])?, of_year(&clause.years[1])?];
    if years[0].0 == years[1].0 {
        return Err(Error::invalid("a change needs two different years").at(span));
    }
    years.sort_by_key(|year| year.0);
    let fields = super::followed_by(&input, &COLUMNS);
    Ok(Plan::new(
        fields,
        Change { input: input.clone(), years, year, embedding, site, found: OnceLock::new() },
    ))
}

impl Change {
    /// The rows of the earlier year or the later, with these columns too.
    fn rows(&self, which: usize, needed: Needed, context: &Arc<Context>) -> Result<Pieces> {
        let (year, plan) = &self.years[which];
        let most = if plan.as_scan().is_some() { u32::MAX as usize } else { MOST_HELD };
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
        let which = if self.input.whole_table().is_some() {
            ""
        } else {
            " among those picked, and CHANGE needs both years"
        };
        let (wanted, error) = (
            Wanted { year: Some(self.year.clone()), ..Wanted::default() },
            Error::invalid(format!("there are no rows in {year}{which}")),
        );
        let (some, _) = Pieces::sample(
            &self.input,
            &Expr::need([&self.year], self.input.needing([])),
            MOST_HELD,
            0,
            context,
        )?;
        let years = Vec::from_iter(
            wanted.gather(&some, &**context)?.at.distinct_years().iter().map(i32::to_string),
        );
        Ok(if years.is_empty() {
            error
        } else {
            error.help(format!("the years are {}", excerpt(&list(&years, "and"), 200)))
        })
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
        reduce(earlier.count(), usize::MAX, &**context, numbered, |keys| {
            sites.extend(keys.filter_map(|(key, row)| Some((key?, row))));
            Ok(())
        })?;
        sites.par_sort_unstable();

        let (shelf, vectors) = (earlier.shelf()?, self.input.needing(self.embedding.columns()));
        let of_piece = |piece| {
            let same = |key: Key| {
                let rest = &sites[sites.partition_point(|site| site.0 < key)..];
                rest.iter().take_while(move |site| site.0 == key).map(|site| site.1)
            };
            // Many rows may share a site, whose earlier rows are then read and pooled once.
            let mut own = Vec::from_iter(
                self.keys(later, piece)?
                    .into_iter()
                    .zip(0..)
                    .filter_map(|(key, row)| Some((key?, row))),
            );
            own.sort_unstable();
            let groups = Vec::from_iter(
                own.chunk_by(|a, b| a.0 == b.0).map(|rows| (rows, Vec::from_iter(same(rows[0].0)))),
            );
            let before = self.embedding.evaluate(&shelf.read(
                &Vec::from_iter(groups.iter().flat_map(|group| &group.1).copied()),
                &vectors,
            )?)?;
            let after = self.embedding.evaluate(&later.read(piece, [&self.embedding])?)?;
            let ((before, dimension), (after, _)) = (vector_values(&before), vector_values(&after));
            let (mut before, mut changes) = (before.chunks(dimension), Vec::new());
            for (rows, matches) in groups {
                let mut mean = vec![0.0; dimension];
                for unit in before.by_ref().take(matches.len()).filter_map(Direction::new) {
                    mean.iter_mut().zip(unit.axes()).for_each(|(sum, axis)| *sum += axis);
                }
                for &(_, row) in rows {
                    let Some(unit) =
                        Direction::new(&after[row as usize * dimension..][..dimension])
                    else {
                        continue;
                    };
                    let cosine = dot(&unit.axes()[..dimension], &mean) / dot(&mean, &mean).sqrt();
                    changes.extend((!cosine.is_nan()).then(|| {
                        (
                            ((1.0 - cosine) * 1e12).round() / 1e12 + 0.0,
                            later.starts()[piece] as u32 + row,
                        )
                    }));
                }
            }
            Ok(changes)
        };
        let mut found: Vec<(f64, u32)> = Vec::new();
        reduce(later.count(), usize::MAX, &**context, of_piece, |more| {
            found.extend(more);
            Ok(())
        })?;
        found.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        if found.len() < later.rows() {
            let (alone, [first, last]) = (
                counted(later.rows() - found.len(), "row"),
                self.years.each_ref().map(|year| year.0),
            );
            context.note(format!("left out {alone} of {last} with no row of {first} at the same site; OPTIONS (key = column) matches by a column"));
        }
        Ok(found)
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
            let _ = self.found.set(self.compare(&later, context)?);
        }
        let (shelf, context, count) =
            (later.shelf()?, context.clone(), self.found.get().map_or(0, Vec::len));
        Ok(Box::new((0..count).step_by(BATCH_ROWS).map(move |start| {
            context.check()?;
            let all = self.found.get().expect("just found");
            let some = &all[start..count.min(start + BATCH_ROWS)];
            let percentile = |&(change, _): &(f64, u32)| {
                let (above, through) = (
                    all.partition_point(|one| one.0 > change),
                    all.partition_point(|one| one.0 >= change),
                );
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
