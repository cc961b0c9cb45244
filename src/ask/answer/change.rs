//! Follows a place through all of its years.
//!
//! Change is 1 minus the cosine between two years' embeddings. The place's change over the period
//! is ranked among the table's sites, and a few variables are followed beside it.

use landql_core::words::{list, rounded};
use landql_core::{Result, Value};
use landql_grammar::quote_name;
use landql_learn::stats::pearson;
use landql_storage::Direction;

use super::Section;
use super::site::{name, preposition};
use crate::ask::question::{Subject, sampling_condition};
use crate::ask::roles::{Quantity, capitalised};
use crate::ask::source::{FactSource, Record};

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
    years: Vec<i64>,
    /// The place's mean embedding in each year.
    embeddings: Vec<Option<Direction>>,
    series: Vec<Series<'a>>,
    /// The first and the last year that the question is about, as indexes.
    start: usize,
    end: usize,
    /// Between those two years.
    overall: Option<RankedChange>,
    /// Whether an area has more rows in some years than in others.
    uneven: bool,
}

/// A variable's value in each year.
struct Series<'a> {
    quantity: &'a Quantity,
    values: Vec<Option<f64>>,
}

/// The median change of a place's sites, and its percentile among the table's sites.
#[derive(Clone, Copy)]
struct RankedChange {
    change: f64,
    percentile: f64,
}

impl<'a> History<'a> {
    pub fn read(
        subject: &'a Subject,
        from: Option<i64>,
        shown: &[&'a Quantity],
        source: &FactSource,
    ) -> Result<Self> {
        // An angle such as aspect has no plain mean.
        let followed = shown.iter().take(FOLLOWED).filter(|quantity| !quantity.circular);
        let means: String = followed
            .clone()
            .map(|quantity| format!(", avg({})", quote_name(&quantity.column)))
            .collect();
        let rows = match subject.year {
            Some(_) => source.run(&format!(
                "SELECT year, count(*) AS n, avg(embedding) AS mean_embedding{means} FROM {} \
                 WHERE {} AND year IS NOT NULL GROUP BY year ORDER BY year",
                source.quoted(),
                subject.condition
            ))?,
            None => Vec::new(),
        };

        let years: Vec<i64> =
            rows.iter().map(|row| row.at(0).as_i64().unwrap_or_default()).collect();
        let embedding = |row: &Record| match row.at(2) {
            Value::Vector(axes) => Direction::new(axes),
            _ => None,
        };
        let series = followed.enumerate().map(|(index, &quantity)| {
            let values = rows.iter().map(|row| row.at(LEADING + index).as_f64()).collect();
            Series { quantity, values }
        });
        let uneven = subject.is_area() && rows.iter().any(|row| row.at(1) != rows[0].at(1));

        // A period with no length, as when the first year is named, becomes every year.
        let index = |wanted: Option<i64>| years.iter().position(|&year| Some(year) == wanted);
        let last = years.len().saturating_sub(1);
        let start = index(from).unwrap_or(0);
        let end = index(subject.year).unwrap_or(last);
        let (start, end) = if start < end { (start, end) } else { (0, last) };
        let overall =
            if last > 0 { rank(subject, [years[start], years[end]], source)? } else { None };

        let embeddings = rows.iter().map(embedding).collect();
        Ok(Self {
            subject,
            years,
            embeddings,
            series: series.collect(),
            start,
            end,
            overall,
            uneven,
        })
    }

    fn varying(&self) -> impl Iterator<Item = &Series<'a>> {
        self.series.iter().filter(|series| series.varies())
    }

    /// 1 less the cosine between two of its years.
    fn change(&self, from: usize, to: usize) -> Option<f64> {
        let before = self.embeddings[from].as_ref()?.axes();
        let after = self.embeddings[to].as_ref()?.axes();
        let cosine: f64 = before.iter().zip(after).map(|(a, b)| a * b).sum();
        Some((1.0 - cosine).max(0.0))
    }

    pub fn summary(&self) -> String {
        let place = format!("{} {}", preposition(self.subject), name(self.subject));
        match &self.years[..] {
            [] => return format!("The table has no years, so it cannot show change {place}."),
            [only] => {
                return format!(
                    "The table has only {only} {place}, so it cannot show change there."
                );
            }
            _ => {}
        }

        let mut sentences = vec![self.overall_change(&place)];
        sentences.extend(self.largest_step());
        sentences.extend(self.turning_back());
        sentences.extend(self.varying().take(2).filter_map(|series| self.course(series)));
        sentences.extend(self.constant_variables());
        if self.uneven {
            sentences.push(
                "The area has more rows in some years than in others, which by itself moves \
                 its means."
                    .into(),
            );
        }
        sentences.join(" ")
    }

    fn overall_change(&self, place: &str) -> String {
        let from = self.years[self.start];
        let to = self.years[self.end];
        let Some(RankedChange { change, percentile }) = self.overall else {
            return format!("No site {place} is in both {from} and {to}.");
        };

        let standing = match percentile.round().clamp(1.0, 99.0) {
            share @ 65.0.. => format!("more than at {share:.0}% of the table's sites"),
            35.0.. => "about as much as at most of the table's sites".into(),
            share => format!("less than at {:.0}% of the table's sites", 100.0 - share),
        };
        let moved =
            if self.subject.is_area() { "its median site's embedding" } else { "its embedding" };
        format!(
            "From {from} to {to}, the land {place} changed {standing}: {moved} moved by {} (1 \
             minus the cosine).",
            format_change(change)
        )
    }

    /// The largest change from one year to the next, if the period has more than one.
    fn largest_step(&self) -> Option<String> {
        if self.end <= self.start + 1 {
            return None;
        }
        let steps = (self.start..self.end)
            .filter_map(|index| Some((index, self.change(index, index + 1)?)));
        let (index, step) = steps.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let from = self.years[index];
        let to = self.years[index + 1];
        Some(format!("The largest step was from {from} to {to} ({step:.3})."))
    }

    /// Says so if the place ends much nearer to its start than it once was.
    fn turning_back(&self) -> Option<String> {
        let Self { start, end, .. } = *self;
        let away = (start + 1..=end).filter_map(|to| Some((to, self.change(start, to)?)));
        let (to, furthest) = away.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (furthest > RETURNED * self.change(start, end)?).then(|| {
            format!(
                "It was furthest from {} in {} ({}), and has since come part of the way back.",
                self.years[start],
                self.years[to],
                format_change(furthest)
            )
        })
    }

    /// Names the variables that have one value for every year, as a long-term mean does.
    fn constant_variables(&self) -> Option<String> {
        let is_constant =
            |series: &&Series| !series.varies() && series.values.iter().flatten().count() > 1;
        let nouns: Vec<_> =
            self.series.iter().filter(is_constant).map(|series| &series.quantity.noun).collect();
        if nouns.is_empty() {
            return None;
        }
        Some(format!(
            "The table gives the same {} for every year, so it cannot say whether {} changed.",
            list(&nouns, "and"),
            if nouns.len() == 1 { "that" } else { "they" }
        ))
    }

    /// Where a variable went in the period, and whether it went there steadily.
    fn course(&self, Series { quantity, values }: &Series) -> Option<String> {
        let known: Vec<_> = (self.start..=self.end)
            .filter_map(|index| Some((self.years[index], values[index]?)))
            .collect();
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

    /// The list of every year, if there are two or more.
    pub fn section(&self) -> Section {
        if self.years.len() < 2 {
            return Section::default();
        }
        let heading = format!("{}, year by year:", capitalised(&self.subject.short));
        let lines = (0..self.years.len()).map(|index| self.year_line(index));
        Section::list("years", heading, lines.collect())
    }

    fn year_line(&self, index: usize) -> String {
        let mut parts = Vec::new();
        for Series { quantity, values } in self.varying() {
            if let Some(value) = values[index] {
                parts.push(format!("{} {}", quantity.noun, quantity.amount(value)));
            }
        }

        let step = index.checked_sub(1).and_then(|before| self.change(before, index));
        parts.push(match step.zip(self.change(0, index)) {
            Some((step, _)) if index == 1 => {
                format!("embedding moved {} from {}", format_change(step), self.years[0])
            }
            Some((step, total)) => format!(
                "embedding moved {} from {}, and {} from {}",
                format_change(step),
                self.years[index - 1],
                format_change(total),
                self.years[0]
            ),
            None if index == 0 => "the starting point".into(),
            None => "no movement of the embedding can be measured".into(),
        });
        format!("{}: {}", self.years[index], parts.join("; "))
    }
}

impl Series<'_> {
    /// Whether its values differ by more than the rounding of a mean.
    fn varies(&self) -> bool {
        let mut known = self.values.iter().flatten();
        known
            .next()
            .is_some_and(|first| known.any(|other| (other - first).abs() > 1e-9 * first.abs()))
    }
}

/// With three decimals, or more if those would all be 0.
fn format_change(change: f64) -> String {
    if change < 0.0005 && change > 0.0 { rounded(change) } else { format!("{change:.3}") }
}

/// Ranks a place's change between two years.
fn rank(subject: &Subject, years: [i64; 2], source: &FactSource) -> Result<Option<RankedChange>> {
    const CHANGE: &str = "1 - cosine(a.embedding, b.embedding)";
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

    let here = source.run(&format!(
        "SELECT median({CHANGE}) AS change {}",
        joined(&format!(" AND {}", subject.condition))
    ))?;
    let Some(change) = here[0].number("change") else { return Ok(None) };

    // The mean sign gives a percentile in which ties count half.
    let rows =
        source.look_up(&format!("SELECT count(*) AS n FROM {table} WHERE year = {}", years[0]))?;
    let sample = sampling_condition(rows[0].number("n").unwrap_or(0.0) as usize, RANKED_AMONG);
    let ranked = source.run(&format!(
        "SELECT 50 + 50 * avg(sign({change:.9} - round({CHANGE}, 9))) AS percentile {}",
        joined(&sample)
    ))?;
    let percentile = ranked[0].number("percentile");
    Ok(percentile.map(|percentile| RankedChange { change: change.max(0.0), percentile }))
}
