//! `SAMPLE`: a seeded simple or stratified random sample of a map, to label.
//!
//! The rows stream once through a `reservoir`, which keeps enough of each stratum for any
//! allocation. When the strata's sizes are known, the sample is shared among them. It is given in
//! a random order, so that the order hides the map's class, and any first part of it is a random
//! sample too.

mod reservoir;

use std::sync::Arc;

use landql_core::words::{counted, excerpt, grouped, list};
use landql_core::{Context, Error, Result};
use landql_engine::exec::{Batches, Expr, Needed, Operator, Pieces, Plan};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast;
use landql_learn::stats::stratified::allocate;

use self::reservoir::Reservoir;
use super::sampling::{ClassIndex, Series};
use super::{Where, input_rows};
use crate::shards::refuse_source;

const MOST_ROWS: usize = 1_000_000;

/// Olofsson and others (2014) advise 50 to 100 rows for a rare class.
const USUAL_MINIMUM: usize = 50;

struct Sample {
    input: Plan,
    rows: usize,
    strata: Option<Series>,
    /// The rows that each stratum gets before any are shared in proportion.
    minimum: usize,
    seed: u64,
}

pub(crate) fn plan(planner: &Planner, clause: &ast::Sample, filter: Where) -> Result<Plan> {
    refuse_source(planner, "SAMPLE", &clause.from)?;
    let options = planner.options(&clause.options, &["minimum", "seed"])?;
    let seed = options.count("seed", 0..=u32::MAX as usize)?.unwrap_or(0) as u64;
    let minimum = options.count("minimum", 0..=MOST_ROWS)?;
    if minimum.is_some() && clause.by.is_none() {
        return Err(Error::invalid("minimum is the fewest rows of a stratum, so it needs BY"));
    }

    let stated = planner.constant(&clause.rows)?;
    let Some(rows) = stated.as_i64().filter(|rows| (1..=MOST_ROWS as i64).contains(rows)) else {
        let most = grouped(MOST_ROWS);
        let message = format!("a sample has from 1 to {most} rows, not {}", stated.literal());
        return Err(Error::invalid(message).at(clause.rows.span));
    };

    let input = input_rows(planner, planner.source(&clause.from)?, filter, &[])?;
    let scope = Scope::new(planner, &input.fields);
    let strata = clause.by.as_ref().map(|name| Series::named(&scope, name)).transpose()?;
    scope.fit_components(&input, 0)?;

    let minimum = minimum.unwrap_or(USUAL_MINIMUM);
    Ok(input.clone().then(|input| Sample { input, rows: rows as usize, strata, minimum, seed }))
}

impl Sample {
    /// Streams the rows through a reservoir that holds these columns, and says how many rows each
    /// of its strata is to give.
    fn draw(&self, held: &Needed, context: &Arc<Context>) -> Result<(Reservoir, Vec<usize>)> {
        let help = "cut an amount into bands first, as in SELECT *, floor(predicted / 10) AS band";
        let mut classes = self.strata.as_ref().map(|column| ClassIndex::new(column, help));
        let needed = Expr::need(self.strata.iter().map(|column| &column.expr), held.clone());

        let mut reservoir = Reservoir::new(self.rows, self.seed);
        for batch in self.input.run(&needed, context)? {
            context.check()?;
            let batch = batch?;
            let strata = match &mut classes {
                Some(classes) => classes.classes_of(&batch)?,
                None => vec![0; batch.rows],
            };
            let count = classes.as_ref().map_or(1, |classes| classes.labels.len());
            reservoir.offer(batch.only(held), &strata, count)?;
        }

        let sizes = reservoir.stratum_sizes();
        let total: usize = sizes.iter().sum();
        if (1..self.rows).contains(&total) {
            context.note(format!("the sample is all of the {}", counted(total, "row")));
        }

        let quotas = allocate(self.rows, &sizes, self.minimum);
        if let Some((column, classes)) = self.strata.as_ref().zip(classes) {
            note_allocation(&column.name, &classes, &quotas, &sizes, context);
        }
        Ok((reservoir, quotas))
    }
}

fn note_allocation(
    name: &str,
    classes: &ClassIndex,
    quotas: &[usize],
    sizes: &[usize],
    context: &Context,
) {
    if sizes.is_empty() {
        return;
    }
    let mut strata: Vec<usize> = (0..sizes.len()).collect();
    strata.sort_by_key(|&stratum| &classes.labels[stratum]);

    let share = |&stratum: &usize| {
        let label = classes.literal(stratum);
        format!("{} of {} for {label}", grouped(quotas[stratum]), grouped(sizes[stratum]))
    };
    let shares: Vec<String> = strata.iter().map(share).collect();
    context.note(format!("drew {}", excerpt(&list(&shares, "and"), 400)));

    if quotas.iter().zip(sizes).any(|(&quota, &size)| quota < size.min(2)) {
        context.note("ESTIMATE needs two rows or more of each stratum, so draw more");
    }
    if !name.eq_ignore_ascii_case("predicted") {
        context.note(format!(
            "unless {name} is what ESTIMATE is GIVEN, that needs OPTIONS (strata = {name})"
        ));
    }
}

impl Operator for Sample {
    fn explain(&self, _: &Context) -> Result<String> {
        let rows = counted(self.rows, "row");
        Ok(match &self.strata {
            Some(column) => format!("Sample {rows}, stratified by {}", column.name),
            None => format!("Sample {rows}"),
        })
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        if self.input.local_rows().is_none() {
            let (reservoir, quotas) = self.draw(needed, context)?;
            let rows = reservoir.into_rows(&quotas)?;
            return Ok(Box::new(rows.into_iter().flat_map(|rows| rows.split())));
        }

        // A table's rows can be read again, so the columns of those passed over are never decoded.
        let (reservoir, quotas) = self.draw(&self.input.needing([]), context)?;
        let numbers = reservoir.into_row_numbers(&quotas);
        Ok(Pieces::all(&self.input, context)?.numbered().read(&numbers, needed)?.split())
    }
}
