//! Measures how far a fit's predictions drift in years that it did not see.
//!
//! A year's weather shifts every embedding, and a fit on other years takes that for a change in
//! what it predicts. No measurement is needed to see it: the same sites are predicted in the years
//! that the fit saw and in each other year. The differences widen that year's intervals, and lower
//! its probabilities.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ahash::AHashMap;
use landql_core::value::{Type, floats};
use landql_core::{Context, Result};
use landql_engine::exec::{Expr, KeySet, Op, Plan, Shared};
use landql_engine::plan::{Planner, Scope};
use landql_geo::Point;
use landql_grammar::ast::{Name, Operator};
use landql_learn::models::{Estimate, Kind, draw};
use rkyv::{Archive, Deserialize, Serialize};

use super::predictor::{Fitted, Predictor};
use super::sample::{Sample, Wanted, Whereabouts};
use super::study::wanted;

/// About how many sites are drawn from the years that a fit saw, and how many from the others.
const SITES: usize = 600;

/// The most rows that are read at a time.
const MOST_ROWS: usize = 100_000;

/// A longitude times this, plus the latitude, is a number that stands for a site.
const SITE_FACTOR: f64 = 31_622.776_601_683;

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

    /// An estimate in a year that the fit did not see. A year that is unknown, or was not measured,
    /// is taken to be like the worst that was. `None` if none was.
    pub fn allow_for(
        &self,
        estimate: Estimate,
        kind: Kind,
        target: usize,
        year: Option<i32>,
    ) -> Option<Estimate> {
        let mean_square =
            year.and_then(|year| self.0.get(&(target, year)).copied()).or_else(|| {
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
    year: Expr,
    coordinates: [Expr; 2],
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
            let year = wanted.year.clone().filter(|year| year.kind.is_number());
            if let (Some(year), Some(coordinates)) = (year, wanted.coordinates.clone()) {
                tables.push(YearlyTable { name, rows, wanted, year, coordinates });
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
            for (seen_in, other_in) in self.pairs_of_tables() {
                let Some(rows) = same_sites(seen_in, other_in, &set.years, &context)? else {
                    continue;
                };
                for (key, measured) in rows.drift(set, &predictor.kinds(set))?.0 {
                    drift.0.entry(key).or_insert(measured);
                }
            }
        }
        Ok(self.measured.get_or_init(|| drift))
    }

    /// A table to find the training years in, and one for other years. The same table comes first.
    fn pairs_of_tables(&self) -> Vec<(&YearlyTable, &YearlyTable)> {
        let mut pairs: Vec<_> = self.tables.iter().map(|table| (table, table)).collect();
        pairs.extend(self.tables.windows(2).map(|both| (&both[0], &both[1])));
        pairs
    }
}

/// The rows of some sites: in the years that a fit saw, and in others.
struct SameSites {
    seen: Sample,
    other: Sample,
}

impl SameSites {
    fn drift(&self, set: &Fitted, kinds: &[Kind]) -> Result<Drift> {
        let Self { seen, other } = self;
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
}

/// `None` if the tables have no site in both kinds of year.
fn same_sites(
    seen_in: &YearlyTable,
    other_in: &YearlyTable,
    years: &[i32],
    context: &Arc<Context>,
) -> Result<Option<SameSites>> {
    let is_seen = seen_in.is_in(years)?;
    let is_other = Expr::test(Op::Not, [other_in.is_in(years)?]);

    // Either side, or any one year, may have only a few of the sites. So some are drawn from each.
    let mut sites = some_of_each_year(&other_in.whereabouts(is_other.clone(), context)?);
    if sites.is_empty() {
        return Ok(None);
    }
    sites.extend(some_of_each_year(&seen_in.whereabouts(is_seen.clone(), context)?));

    let seen = seen_in.read(vec![is_seen, seen_in.is_at(&sites)?], &seen_in.wanted, context)?;
    let other =
        other_in.read(vec![is_other, other_in.is_at(&sites)?], &other_in.wanted, context)?;
    Ok((seen.data.rows > 0 && other.data.rows > 0).then_some(SameSites { seen, other }))
}

fn some_of_each_year(rows: &Whereabouts) -> Vec<Point> {
    let mut by_year: BTreeMap<Option<i32>, Vec<usize>> = BTreeMap::new();
    for (row, &year) in rows.years.iter().enumerate().filter(|&(row, _)| rows.point(row).is_some())
    {
        by_year.entry(year).or_default().push(row);
    }
    let each = (SITES / by_year.len().max(1)).max(10 * LEAST_ROWS);
    let picks = (0..).zip(by_year.into_values()).flat_map(|(seed, own)| draw(own, each, seed));
    picks.map(|row| rows.points[row]).collect()
}

impl YearlyTable {
    fn is_in(&self, years: &[i32]) -> Result<Expr> {
        let equalities = years.iter().map(|&year| self.year.clone().equals(i64::from(year)));
        Ok(Expr::test(Op::Or, equalities.collect::<Result<Vec<_>>>()?))
    }

    fn is_at(&self, sites: &[Point]) -> Result<Expr> {
        let numbers = sites.iter().map(|site| site.lon * SITE_FACTOR + site.lat).collect();
        let mut wanted = KeySet::new([Type::Float])?;
        wanted.insert(&[floats(numbers, None)])?;

        let apply = |operator, arguments| Expr::new(Op::Binary(operator), arguments, Type::Float);
        let [lon, lat] = self
            .coordinates
            .clone()
            .map(|degrees| Expr::new(Op::Convert, vec![degrees], Type::Float));
        let scaled = apply(Operator::Multiply, vec![lon, Expr::constant(SITE_FACTOR)]);
        let number = apply(Operator::Add, vec![scaled, lat]);
        Ok(Expr::test(Op::In(Shared(wanted.into())), [number]))
    }

    /// Where and when a sample of the rows that meet a condition are.
    fn whereabouts(&self, condition: Expr, context: &Arc<Context>) -> Result<Whereabouts> {
        let wanted = Wanted { embedding: None, ..self.wanted.clone() };
        Ok(self.read(vec![condition], &wanted, context)?.at)
    }

    fn read(
        &self,
        conditions: Vec<Expr>,
        wanted: &Wanted,
        context: &Arc<Context>,
    ) -> Result<Sample> {
        wanted.sample_of(&self.rows.clone().filtered(conditions), MOST_ROWS, context)
    }
}
