//! Says how places changed through the years, in their embeddings and in a few variables.

use landql_core::Result;
use landql_core::words::{list, rounded};
use landql_learn::stats::pearson;

use super::history::{History, RankedChange, Series};
use super::site::{name, preposition};
use super::variables::ChosenVariables;
use super::{Finding, Section};
use crate::ask::form;
use crate::ask::intent::{CHANGE, PROFILE};
use crate::ask::question::Question;
use crate::ask::roles::capitalised;
use crate::ask::source::FactSource;
use crate::ask::words::distinct;

/// A variable moves steadily if its correlation with the year is this strong, over this many years.
const STEADY: f64 = 0.8;
const FEWEST_YEARS: usize = 4;

/// A place has turned back if it was once this many times as far from its start as it ends.
const RETURNED: f64 = 2.0;

pub(super) fn answer(question: &Question, source: &FactSource) -> Result<Finding> {
    let chosen = ChosenVariables::new(question, source);
    let followed = if chosen.relevant { &chosen.shown[..] } else { &[] };
    let read = |subject| History::read(subject, question.since, followed, source);
    let histories = question.subjects.iter().map(read).collect::<Result<Vec<_>>>()?;

    // The embedding's change is the answer, unless the question names what is to be followed.
    let is_of_variables = chosen.asked > 0 || !question.topic.is(&PROFILE);
    let mut verdict =
        vec![if is_of_variables { chosen.gap(question) } else { most_changed(&histories) }];
    let mut details = Vec::new();
    // Places that are set against each other get a line each, and not their whole histories.
    let is_brief = histories.len() > 1 && !is_of_variables && !question.asks_when;
    if is_brief {
        details.push(side_by_side(&histories));
    }
    for history in histories.iter().filter(|_| !is_brief) {
        let mut of_embedding = vec![history.overall_change()];
        of_embedding.extend(history.largest_step());
        let of_variables = history.variables(question, chosen.in_figures());

        let (leading, mut rest) = match is_of_variables && chosen.relevant {
            true => (of_variables, of_embedding),
            false if question.asks_when && of_embedding.len() > 1 => {
                (of_embedding.split_off(1), of_embedding)
            }
            false => (of_embedding, of_variables),
        };
        rest.extend(history.turning_back());
        verdict.extend(leading);
        if histories.len() == 1 {
            details.extend([Section::paragraph("change", rest), history.section()]);
        }
    }

    let mut limits = vec![CHANGE.caveat.to_owned()];
    if histories.iter().any(|history| history.uneven) {
        limits.push(
            "An area has more rows in some years than in others, which by itself moves its means."
                .into(),
        );
    }
    Ok(Finding { verdict: distinct(verdict), details, limits })
}

/// Which of several places changed most.
fn most_changed(histories: &[History]) -> String {
    let changes =
        histories.iter().filter_map(|own| Some((own.overall?.change, &own.subject.short)));
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let [(most, first), (next, _), ..] = changes[..] else {
        let is_comparison = histories.len() > 1;
        return if is_comparison {
            "Too few of these places have both years.".into()
        } else {
            String::new()
        };
    };

    let others: Vec<_> = changes[1..].iter().map(|(_, name)| name).collect();
    let how = if most > next { "more than" } else { "as much as" };
    format!("{} changed {how} {}.", capitalised(first), list(&others, "and"))
}

fn side_by_side(histories: &[History]) -> Section {
    let line = |history: &History| match history.overall {
        Some(RankedChange { change, percentile }) => {
            let place = capitalised(&history.subject.short);
            format!("{place}: {}, {}", format_change(change), standing(percentile))
        }
        None => history.overall_change(),
    };
    let heading = "How far the embedding moved (1 minus the cosine), at an area's median site:";
    Section::list("change", heading.into(), histories.iter().map(line).collect())
}

/// How a change stands among those of the table's sites.
fn standing(percentile: f64) -> String {
    match percentile.round().clamp(1.0, 99.0) {
        share @ 65.0.. => format!("more than at {share:.0}% of the table's sites"),
        35.0.. => "about as much as at most of the table's sites".into(),
        share => format!("less than at {:.0}% of the table's sites", 100.0 - share),
    }
}

impl History<'_> {
    fn place(&self) -> String {
        format!("{} {}", preposition(self.subject), name(self.subject))
    }

    /// What the first few variables did.
    fn variables(&self, question: &Question, count: usize) -> Vec<String> {
        let told = |series| match question.asks_when {
            true => self.extreme(series, question.direction == form::Direction::Lowest),
            false => self.course(series),
        };
        self.varying().take(count).filter_map(told).chain(self.constant_variables()).collect()
    }

    fn overall_change(&self) -> String {
        let place = self.place();
        if self.years.len() < 2 {
            return format!("The table has only one year {place}, so it cannot show change there.");
        }
        let from = self.years[self.start];
        let to = self.years[self.end];
        let Some(RankedChange { change, percentile }) = self.overall else {
            return format!("No site {place} is in both {from} and {to}.");
        };

        let standing = standing(percentile);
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
                "{} was furthest from {} in {} ({}), and has since come part of the way back.",
                capitalised(&self.subject.short),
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

    /// The year in which a variable was highest, or lowest.
    fn extreme(&self, series: &Series, is_lowest: bool) -> Option<String> {
        let (sign, end) = if is_lowest { (-1.0, "lowest") } else { (1.0, "highest") };
        let known = self.in_period(series).into_iter();
        let (year, value) = known.max_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)))?;
        let (heading, amount) = (series.quantity.heading(), series.quantity.amount(value));
        Some(format!("{heading} {} was {end} in {year}: {amount}.", self.place()))
    }

    /// Where a variable went in the period, and whether it went there steadily.
    fn course(&self, series: &Series) -> Option<String> {
        let (quantity, known) = (series.quantity, self.in_period(series));
        let [(from, first), .., (to, last)] = known[..] else { return None };

        let pairs = known.iter().map(|&(year, value)| [year as f64, value]);
        let manner = match pearson(pairs) {
            _ if known.len() < FEWEST_YEARS => "",
            STEADY.. => ", rising fairly steadily",
            r if r <= -STEADY => ", falling fairly steadily",
            _ => ", with no steady trend between",
        };
        Some(format!(
            "{} {} went from {} in {from} to {} in {to}{manner}.",
            quantity.heading(),
            self.place(),
            quantity.amount(first),
            quantity.amount(last)
        ))
    }

    /// The list of every year, if there are two or more.
    fn section(&self) -> Section {
        if self.years.len() < 2 {
            return Section::default();
        }
        let mean = if self.subject.is_pooled() {
            " (its mean embedding moves less than its sites do)"
        } else {
            ""
        };
        let heading = format!("{}, year by year{mean}:", capitalised(&self.subject.short));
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
        parts.push(match step.zip(self.change(self.start, index)) {
            Some((step, _)) if index <= self.start + 1 => {
                format!("embedding moved {} from {}", format_change(step), self.years[index - 1])
            }
            Some((step, total)) => format!(
                "embedding moved {} from {}, and {} from {}",
                format_change(step),
                self.years[index - 1],
                format_change(total),
                self.years[self.start]
            ),
            None if index == 0 => "the starting point".into(),
            None => "no movement of the embedding can be measured".into(),
        });
        format!("{}: {}", self.years[index], parts.join("; "))
    }
}

/// With three decimals, or more if those would all be 0.
fn format_change(change: f64) -> String {
    if change < 0.0005 && change > 0.0 { rounded(change) } else { format!("{change:.3}") }
}
