//! Says how a question was read, from the same values that its statements are made of.

use landql_core::words::list;
use landql_engine::plan::in_year;

use super::site::name;
use crate::ask::form::{Direction, Statistic, Want};
use crate::ask::intent::PROFILE;
use crate::ask::layout::plural;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::Quantity;
use crate::ask::source::FactSource;

/// Such as `rank the counties in Oregon by precipitation, highest first`.
pub(crate) fn gist(question: &Question, source: &FactSource) -> String {
    let Question { scope, filters, variables, .. } = question;
    let (places, when) = places_and_years(question, source);
    let about = about(question);
    let among = format!("the {}{}", plural(&question.group.noun), scope.phrase());
    let passing = format!("{among}{}", filters.phrase());

    match question.want {
        Want::Describe | Want::Compare if !filters.all.is_empty() => {
            format!("test {places}{when} for {}", filters.words())
        }
        Want::Describe => format!("describe {about}{places}{when}"),
        Want::Compare if question.asks_likeness => format!("say how alike {places} are{when}"),
        Want::Compare => format!("compare {about}{places}{when}"),
        Want::Change => format!("follow the change in {about}{places}{when}"),
        Want::Rank => {
            let ranked = if question.tally.is_some() { &among } else { &passing };
            let each = question.each.as_ref().map(|each| format!(" of each {}", each.noun));
            let ranked = format!("{ranked}{}", each.unwrap_or_default());
            let nearest =
                question.target.as_ref().map(|target| format!("{} first", target.bound()));
            let order = match question.direction {
                _ if let Some(nearest) = &nearest => nearest,
                Direction::Highest => "highest first",
                Direction::Lowest => "lowest first",
                Direction::Both => "from both ends",
            };
            let found = if places.is_empty() { places } else { format!(", and find {places}") };
            let summed = match question.statistic {
                statistic if statistic == Statistic::Mean || question.group.key.is_none() => {
                    String::new()
                }
                statistic => format!("the {} of ", statistic.name()),
            };
            format!("rank {ranked} by {summed}{}{when}, {order}{found}", variables[0].label)
        }
        Want::Count => format!("count {passing}{when}"),
        Want::Similar => {
            let end = if question.direction == Direction::Lowest { "least" } else { "most" };
            format!("find {passing} {end} like {places}{when}{}", alike_in(question))
        }
        Want::Relate => {
            let others = match &variables[1..] {
                _ if question.asks_axes => "the axes of the embedding".into(),
                [] => "the other variables".into(),
                others => labels(others),
            };
            let held = match &question.controls[..] {
                [] => String::new(),
                controls => format!(", holding {} constant", labels(controls)),
            };
            format!("correlate {} with {others} among {passing}{when}{held}", variables[0].label)
        }
    }
}

/// What a search matches: ` in slope`, or nothing for the embedding.
pub(super) fn alike_in(question: &Question) -> String {
    match &question.variables[..] {
        [] => String::new(),
        variables => format!(" in {}", labels(variables)),
    }
}

fn labels(quantities: &[Quantity]) -> String {
    let labels: Vec<_> = quantities.iter().map(|quantity| &quantity.label).collect();
    list(&labels, "and")
}

/// `the median slope of `, `the climate of `, or nothing.
fn about(question: &Question) -> String {
    let statistic = match question.statistic {
        Statistic::Mean => "",
        Statistic::Median => "median ",
        Statistic::Spread => "spread of ",
    };
    let named = format!("the {statistic}{}", labels(&question.variables));
    let topic = match question.topic.about {
        about if question.topic.is_judgement() => format!("the indicators for {about}"),
        about => format!("the {}", about.trim_start_matches("the ")),
    };
    match question.is_broad {
        true if !question.variables.is_empty() => format!("{topic}, and {named}, of "),
        true if question.topic.is(&PROFILE) => String::new(),
        true => format!("{topic} of "),
        false => format!("{named} of "),
    }
}

/// The places that are asked about, and ` in 2023`, ` from 2018 to 2023` or nothing.
fn places_and_years(question: &Question, source: &FactSource) -> (String, String) {
    let Question { subjects, scope, .. } = question;
    let year = subjects.first().map_or(scope.year, |first| first.year);
    let has_own_years = subjects.iter().any(|subject| subject.year != year);
    let named = |subject: &Subject| {
        format!("{}{}", name(subject), in_year(subject.year.filter(|_| has_own_years)))
    };
    // A name may have a comma of its own.
    let names: Vec<_> = subjects.iter().map(named).collect();
    let places = if names.len() > 2 { names.join("; ") } else { list(&names, "and") };

    // A column such as `precip_2019_mm` is the same in the rows of every year.
    let is_dated = |quantity: &Quantity| quantity.year_in_name().is_some();
    let uses_embedding = question.want == Want::Similar || question.asks_likeness;
    let is_timeless = !uses_embedding && source.layout.quantities.iter().all(is_dated);
    let since = question.since.or(scope.change.as_ref().map(|change| change.since));
    let when = match since.zip(year) {
        Some((since, year)) => format!(" from {since} to {year}"),
        None if has_own_years || is_timeless => String::new(),
        None => in_year(year),
    };
    (places, when)
}
