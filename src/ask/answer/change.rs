//! Follows a place through all of its years.

use landql_core::words::{list, rounded};
use landql_core::{Result, Value};
use landql_grammar::quote_name;
use landql_learn::stats::pearson;
use landql_storage::Direction;

use super::Section;
use super::site::{name, preposition};
use crate::ask::question::{Extent, Subject, thinning};
use crate::ask::roles::{Quantity, capitalised};
use crate::ask::source::{Record, Source};

/// About how many sites a place's change is ranked among.
const RANKED_AMONG: usize = 20_000;

/// How many variables are followed.
const FOLLOWED: usize = 4;

/// A variable moves steadily if its correlation with the year is this strong, over this many years.
const STEADY: f64 = 0.8;
const FEWEST_YEARS: usize = 4;

/// A place has turned back if it was once this many times as far from its start as it ends.
const RETURNED: f64 = 2.0;

/// The columns of the statement that come before the variables.
const LEADING: usize = 3;

pub(super) struct History<'a> {
    subject: &'a Subject,
    /// Every year, with the place's mean embedding in it.
    years: Vec<(i64, Option<Direction>)>,
    /// Each variable's value in each year.
    series: Vec<(&'a Quantity, Vec<Option<f64>>)>,
    /// The years that the question is about, as indexes.
    period: (usize, usize),
    /// Between those years: a site's change, and its percentile among the table's sites.
    overall: Option<(f64, f64)>,
    /// Whether an area has more rows in some years than in others.
    uneven: bool,
}

impl<'a> History<'a> {
    pub fn read(
        subject: &'a Subject,
        from: Option<i64>,
        shown: &[&'a Quantity],
        source: &Source,
    ) -> Result<Self> {
        let shown = &shown[..shown.len().min(FOLLOWED)];
        let followed = Vec::from_iter(shown.iter().copied().filter(|quantity| !quantity.circular));
        let means = String::from_iter(
            followed.iter().map(|it| format!(", avg({})", quote_name(&it.column))),
        );
        let rows = match subject.year {
            Some(_) => source.run(&format!(
                "SELECT year, count(*) AS n, avg(embedding) AS mean_embedding{means} FROM {} \
                 WHERE {} AND year IS NOT NULL GROUP BY year ORDER BY year",
                source.quoted(),
                subject.condition
            ))?,
            None => Vec::new(),
        };
        let year = |row: &Record| {
            let direction =
                if let Value::Vector(axes) = row.at(2) { Direction::new(axes) } else { None };
            (row.at(0).as_i64().unwrap_or_default(), direction)
        };
        let years = Vec::from_iter(rows.iter().map(year));
        let index = |wanted: Option<i64>| years.iter().position(|year| Some(year.0) == wanted);
        let last = years.len().saturating_sub(1);
        let start = index(from).unwrap_or(0);
        let end = index(subject.year).unwrap_or(last);
        let period = if start < end { (start, end) } else { (0, last) };
        let overall = if last > 0 {
            rank(subject, [years[period.0].0, years[period.1].0], source)?
        } else {
            None
        };
        let values =
            |column: usize| rows.iter().map(|row| row.at(LEADING + column).as_f64()).collect();
        Ok(Self {
            subject,
            series: followed
                .into_iter()
                .enumerate()
                .map(|(column, it)| (it, values(column)))
                .collect(),
            uneven: matches!(subject.extent, Extent::Area { .. })
                && rows.iter().any(|row| row.at(1) != rows[0].at(1)),
            years,
            period,
            overall,
        })
    }

    fn varying(&self) -> impl Iterator<Item = &(&'a Quantity, Vec<Option<f64>>)> {
        self.series.iter().filter(|it| varies(&it.1))
    }

    /// 1 less the cosine between two of its years.
    fn change(&self, from: usize, to: usize) -> Option<f64> {
        let (a, b) = (self.years[from].1.as_ref()?, self.years[to].1.as_ref()?);
        Some((1.0 - a.axes().iter().zip(b.axes()).map(|(a, b)| a * b).sum::<f64>()).max(0.0))
    }

    pub fn summary(&self) -> String {
        let (subject, (start, end)) = (self.subject, self.period);
        let place = format!("{} {}", preposition(subject), name(subject));
        match &self.years[..] {
            [] => return format!("The table has no years, so it cannot show change {place}."),
            [(only, _)] => {
                return format!(
                    "The table has only {only} {place}, so it cannot show change there."
                );
            }
            _ => {}
        }
        let mut sentences = Vec::new();
        if let Some((change, share)) = self.overall {
            let standing = match share.round().clamp(1.0, 99.0) {
                share @ 65.0.. => format!("more than at {share:.0}% of the table's sites"),
                35.0.. => "about as much as at most of the table's sites".into(),
                share => format!("less than at {:.0}% of the table's sites", 100.0 - share),
            };
            let is_area = matches!(subject.extent, Extent::Area { .. });
            sentences.push(format!(
                "From {} to {}, the land {place} changed {standing}: {} moved by {} (1 minus \
                 the cosine).",
                self.years[start].0,
                self.years[end].0,
                if is_area { "its median site's embedding" } else { "its embedding" },
                small(change)
            ));
        } else {
            sentences.push(format!(
                "No site {place} is in both {} and {}.",
                self.years[start].0, self.years[end].0
            ));
        }
        let steps = (start..end).filter_map(|from| Some((from, self.change(from, from + 1)?)));
        if let Some((from, step)) =
            steps.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| end > start + 1)
        {
            sentences.push(format!(
                "The largest step was from {} to {} ({step:.3}).",
                self.years[from].0,
                self.years[from + 1].0
            ));
        }
        let away = (start + 1..=end).filter_map(|to| Some((to, self.change(start, to)?)));
        if let Some((to, furthest)) = away.max_by(|a, b| a.1.total_cmp(&b.1))
            && self.change(start, end).is_some_and(|last| furthest > RETURNED * last)
        {
            sentences.push(format!(
                "It was furthest from {} in {} ({}), and has since come part of the way back.",
                self.years[start].0,
                self.years[to].0,
                small(furthest)
            ));
        }
        sentences.extend(self.varying().take(2).filter_map(|(it, values)| self.course(it, values)));
        let fixed =
            self.series.iter().filter(|it| !varies(&it.1) && it.1.iter().flatten().count() > 1);
        let fixed = Vec::from_iter(fixed.map(|it| &it.0.noun));
        if !fixed.is_empty() {
            sentences.push(format!(
                "The table gives the same {} for every year, so it cannot say whether {} changed.",
                list(&fixed, "and"),
                if fixed.len() == 1 { "that" } else { "they" }
            ));
        }
        if self.uneven {
            sentences.push(
                "The area has more rows in some years than in others, which by itself moves \
                 its means."
                    .into(),
            );
        }
        sentences.join(" ")
    }

    /// Where a variable went in the period, and whether it went there steadily.
    fn course(&self, quantity: &Quantity, values: &[Option<f64>]) -> Option<String> {
        let known = Vec::from_iter(
            (self.period.0..=self.period.1)
                .filter_map(|index| Some((self.years[index].0, values[index]?))),
        );
        let [(from, first), .., (to, last)] = known[..] else { return None };
        let pairs = known.iter().map(|&(year, value)| [year as f64, value]);
        let manner = match pearson(pairs) {
            _ if known.len() < FEWEST_YEARS => "",
            STEADY.. => ", rising fairly steadily",
            r if r <= -STEADY => ", falling fairly steadily",
            _ => ", with no steady trend between",
        };
        Some(format!(
            "{} went from {} in {from} to {} in {to}{manner}.",
            quantity.heading(),
            quantity.amount(first),
            quantity.amount(last)
        ))
    }

    pub fn sections(&self) -> Vec<Section> {
        if self.years.len() < 2 {
            return Vec::new();
        }
        let line = |index: usize| {
            let amounts = self.varying().filter_map(|(it, values)| {
                Some(format!("{} {}", it.noun, it.amount(values[index]?)))
            });
            let mut parts = Vec::from_iter(amounts);
            let moved = index
                .checked_sub(1)
                .and_then(|before| self.change(before, index).zip(self.change(0, index)));
            parts.push(match moved {
                Some((step, _)) if index == 1 => {
                    format!("embedding moved {} from {}", small(step), self.years[0].0)
                }
                Some((step, all)) => format!(
                    "embedding moved {} from {}, and {} from {}",
                    small(step),
                    self.years[index - 1].0,
                    small(all),
                    self.years[0].0
                ),
                None => "the starting point".into(),
            });
            format!("{}: {}", self.years[index].0, parts.join("; "))
        };
        let heading = format!("{}, year by year:", capitalised(&self.subject.short));
        vec![Section::list("years", heading, (0..self.years.len()).map(line).collect())]
    }
}

fn small(change: f64) -> String {
    if change < 0.0005 && change > 0.0 { rounded(change) } else { format!("{change:.3}") }
}

/// Whether some values differ by more than the rounding of a mean.
fn varies(values: &[Option<f64>]) -> bool {
    let mut known = values.iter().flatten();
    known.next().is_some_and(|first| known.any(|other| (other - first).abs() > 1e-9 * first.abs()))
}

/// The median change of a place's sites between two years, and its percentile among all sites.
fn rank(subject: &Subject, years: [i64; 2], source: &Source) -> Result<Option<(f64, f64)>> {
    let table = source.quoted();
    let joined = |more: &str| {
        let [a, b] = years.map(|year| {
            format!(
                "(SELECT lon, lat, avg(embedding) AS embedding FROM {table} WHERE year = \
                 {year}{more} GROUP BY lon, lat)"
            )
        });
        format!("FROM {a} a JOIN {b} b USING (lon, lat)")
    };
    const CHANGE: &str = "1 - cosine(a.embedding, b.embedding)";
    let own = source.run(&format!(
        "SELECT median({CHANGE}) AS change {}",
        joined(&format!(" AND {}", subject.condition))
    ))?;
    let Some(change) = own[0].number("change") else { return Ok(None) };
    let rows =
        source.look_up(&format!("SELECT count(*) AS n FROM {table} WHERE year = {}", years[0]))?;
    let sample = thinning(rows[0].number("n").unwrap_or(0.0) as usize, RANKED_AMONG);
    let all = source.run(&format!(
        "SELECT 50 + 50 * avg(sign({change:.9} - round({CHANGE}, 9))) AS percentile {}",
        joined(&sample)
    ))?;
    Ok(all[0].number("percentile").map(|share| (change.max(0.0), share)))
}
