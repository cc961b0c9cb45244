//! Measures how far a fit's predictions drift in years that it did not see.
//!
//! A year's weather shifts every embedding, and a fit on other years takes that for a change in
//! what it predicts. No measurement is needed to see it: the same sites are predicted in the years
//! that the fit saw and in each other year. The differences widen that year's intervals, and lower
//! its probabilities.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ahash::AHashMap;
use landql_grammar::ast::{Name, Operator};
use landql_storage::Unwatched;
use rkyv::{Archive, Deserialize, Serialize};

use super::predictor::{Fitted, Predictor};
use super::sample::{Sample, Wanted};
use super::study::wanted;
use crate::Result;
use crate::context::Context;
use crate::exec::{Expr, Op, Pieces, Plan};
use crate::models::{Estimate, Kind};
use crate::plan::{Planner, Scope};
use crate::value::Type;

/// About how many rows of the years that a fit saw are compared, and the most of other years.
const SEEN_ROWS: usize = 2000;
const MOST_ROWS: usize = 100_000;

/// A year's drift is not judged from fewer rows.
const LEAST_ROWS: usize = 5;

/// The standard deviations that a 90% interval spans on each side.
const NORMAL_RADIUS: f64 = 1.645;

/// For a target's index and a year, the mean square of the shifts in its predictions. For classes
/// that is the share of the predictions that change.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub(super) struct Drift(BTreeMap<(usize, i32), f64>);

impl Drift {
    pub fn is_known(&self, target: usize, year: i32) -> bool {
        self.0.contains_key(&(target, year))
    }

    /// An estimate in a year that the fit did not see. A year that was not measured is taken to be
    /// like the worst that was. `None` if none was.
    pub fn allow_for(
        &self,
        estimate: Estimate,
        kind: Kind,
        target: usize,
        year: i32,
    ) -> Option<Estimate> {
        let mean_square = self.0.get(&(target, year)).copied().or_else(|| {
            let years = self.0.range((target, i32::MIN)..=(target, i32::MAX));
            years.map(|(_, &mean_square)| mean_square).reduce(f64::max)
        })?;

        Some(match kind {
            // A prediction that changes with the year is no better than a guess.
            Kind::Classes(count) => {
                let above_chance = estimate.probability - 1.0 / f64::from(count);
                Estimate {
                    probability: estimate.probability - mean_square * above_chance,
                    ..estimate
                }
            }
            _ => {
                let radius = estimate.radius.hypot(NORMAL_RADIUS * mean_square.sqrt());
                Estimate { radius, ..estimate }
            }
        })
    }
}

/// The tables in which drift can be measured, when it turns out to be needed.
#[derive(Clone, Default)]
pub(super) struct DriftGauge {
    tables: Vec<YearlyTable>,
    measured: OnceLock<Drift>,
}

/// All the rows of a table that has embeddings, coordinates and years.
#[derive(Clone)]
struct YearlyTable {
    name: String,
    rows: Plan,
    wanted: Wanted,
}

impl DriftGauge {
    /// On the tables that some plans have their embeddings from, whatever those plans filter out.
    /// Where two have a year, the first counts.
    pub fn new(planner: &Planner, plans: &[&Plan]) -> Result<Self> {
        let mut tables: Vec<YearlyTable> = Vec::new();
        for plan in plans {
            let (embedding, dimension) = Scope::new(planner, &plan.fields).embedding("a model")?;
            let Some(table) = &plan.fields[embedding].origin else { continue };
            let name = table.info().name.clone();
            if table.dimension() != dimension || tables.iter().any(|known| known.name == name) {
                continue;
            }
            let rows = planner.scan(&Name { text: name.clone(), span: Default::default() })?;
            let (wanted, _) = wanted(&Scope::new(planner, &rows.fields), &rows, "a model")?;
            let has_years = wanted.year.as_ref().is_some_and(|year| year.kind.is_number());
            if has_years && wanted.coordinates.is_some() {
                tables.push(YearlyTable { name, rows, wanted });
            }
        }
        Ok(Self { tables, measured: OnceLock::new() })
    }

    /// One whose measuring was done elsewhere.
    pub fn showing(drift: Drift) -> Self {
        Self { tables: Vec::new(), measured: drift.into() }
    }

    /// The drift that a predictor knows of, with that of any other years in the tables.
    pub fn measure(&self, predictor: &Predictor, context: &Context) -> Result<&Drift> {
        if let Some(drift) = self.measured.get() {
            return Ok(drift);
        }
        let context = Arc::new(context.muted());
        let mut drift = predictor.drift.clone();
        for set in predictor.sets.iter().filter(|set| !set.years.is_empty()) {
            for table in &self.tables {
                for (key, measured) in table.drift(set, &predictor.kinds(set), &context)?.0 {
                    drift.0.entry(key).or_insert(measured);
                }
            }
        }
        Ok(self.measured.get_or_init(|| drift))
    }
}

impl YearlyTable {
    fn drift(&self, set: &Fitted, kinds: &[Kind], context: &Arc<Context>) -> Result<Drift> {
        let Some((seen, other)) = self.same_sites(&set.years, context)? else {
            return Ok(Drift::default());
        };
        let fit = set.fit_on_all();
        let before = fit.estimates(kinds, seen.data.embeddings())?;
        let after = fit.estimates(kinds, other.data.embeddings())?;

        let mut seen_at: AHashMap<[u64; 2], Vec<usize>> = AHashMap::new();
        for (row, point) in seen.at.points.iter().enumerate() {
            seen_at.entry(point.key()).or_default().push(row);
        }

        let mut squares: BTreeMap<(usize, i32), Vec<f64>> = BTreeMap::new();
        for (row, (point, year)) in other.at.points.iter().zip(&other.at.years).enumerate() {
            let (Some(seen_rows), Some(year)) = (seen_at.get(&point.key()), *year) else {
                continue;
            };
            for (member, (&target, kind)) in set.indexes.iter().zip(kinds).enumerate() {
                let of_row = |row: usize| row * kinds.len() + member;
                let usual = kind.mean(seen_rows.iter().map(|&row| before[of_row(row)].value));
                let shift = kind.apart(after[of_row(row)].value, usual);
                squares.entry((target, year)).or_default().push(shift * shift);
            }
        }

        squares.retain(|_, squares| squares.len() >= LEAST_ROWS);
        let mean = |all: Vec<f64>| all.iter().sum::<f64>() / all.len() as f64;
        Ok(Drift(squares.into_iter().map(|(key, all)| (key, mean(all))).collect()))
    }

    /// The rows of a sample of sites: in some years, and in the others. `None` if either has none.
    fn same_sites(
        &self,
        years: &[i32],
        context: &Arc<Context>,
    ) -> Result<Option<(Sample, Sample)>> {
        let (Some(year), Some(coordinates)) = (&self.wanted.year, &self.wanted.coordinates) else {
            return Ok(None);
        };
        let equalities = years.iter().map(|&seen| year.clone().equals(i64::from(seen)));
        let is_seen = Expr::test(Op::Or, equalities.collect::<Result<Vec<_>>>()?);
        let is_other = Expr::test(Op::Not, [is_seen.clone()]);

        let count = |condition: &Expr| {
            let rows = self.rows.clone().filtered(vec![condition.clone()]);
            Result::Ok(Pieces::sample(&rows, &rows.needing([]), 0, 0, context)?.1)
        };
        if count(&is_other)? == 0 {
            return Ok(None);
        }
        let share = SEEN_ROWS as f64 / count(&is_seen)?.max(1) as f64;

        let read = |condition: Expr| {
            let rows = self.rows.clone().filtered(vec![condition, picks_site(coordinates, share)]);
            let needed = Expr::need(self.wanted.exprs(), rows.needing([]));
            let (pieces, _) = Pieces::sample(&rows, &needed, MOST_ROWS, 0, context)?;
            self.wanted.gather(&pieces, &Unwatched)
        };
        let seen = read(is_seen)?;
        let other = read(is_other)?;
        Ok((seen.data.rows > 0 && other.data.rows > 0).then_some((seen, other)))
    }
}

/// A condition that holds at about a share of all sites. It hashes their coordinates, so it picks
/// the same ones in every year, and on every shard.
fn picks_site([lon, lat]: &[Expr; 2], share: f64) -> Expr {
    let apply =
        |left, operator, right| Expr::new(Op::Binary(operator), vec![left, right], Type::Float);
    let scaled = |degrees: &Expr, factor: f64| {
        let degrees = Expr::new(Op::Convert, vec![degrees.clone()], Type::Float);
        let positive = apply(degrees, Operator::Add, Expr::constant(180.0));
        apply(positive, Operator::Multiply, Expr::constant(factor))
    };
    let sum =
        apply(scaled(lon, 31_622.776_601_683), Operator::Add, scaled(lat, 44_721.359_549_995));
    let fraction = apply(sum, Operator::Remainder, Expr::constant(1.0));
    Expr::test(Op::Binary(Operator::Less), [fraction, Expr::constant(share)])
}
