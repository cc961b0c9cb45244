//! The queries other than `SELECT`. Each parser starts after its first keyword.

use std::mem::take;

use super::anchor::{anchor, text};
use super::clause::{Clauses, clauses, row_count};
use super::input::{Input, Parsed, list};
use super::name::{at_name, column, name, qualified_column, table};
use super::query::{finish, verb_source};
use crate::ast::{
    Apply, Ask, Body, Change, Cluster, Columns, Correlate, Estimate, Finding, Fit, Interpret,
    Predict, Query, Sample, Source, Subject, Validate,
};
use crate::symbol::Symbol::{self, *};

/// The clauses that every query takes, and those with `OPTIONS`.
const SHARED: &[Symbol] = &[WHERE, ORDER, LIMIT, OFFSET];
const SHARED_AND_OPTIONS: &[Symbol] = &[WHERE, ORDER, LIMIT, OFFSET, OPTIONS];

pub fn correlate(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, x) = list(columns)(i)?;
    let (i, y) = list(columns)(i.expect_as(WITH, "WITH or a comma")?)?;
    let (i, from) = verb_source(i.expect_as(FROM, "FROM or a comma")?)?;

    let allowed = [WHERE, ORDER, LIMIT, OFFSET, OPTIONS, USING, CONTROLLING, BY];
    clauses(i, &allowed).and_then(|(i, mut clauses)| {
        let correlate = Correlate {
            x,
            y,
            from,
            controls: take(&mut clauses.controls),
            by: clauses.by.take(),
            using: clauses.using.take(),
            options: take(&mut clauses.options),
        };
        finish(i, Body::Correlate(correlate), &mut clauses)
    })
}

pub fn validate(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, (targets, from)) = targets(i)?;
    let allowed =
        [WHERE, ORDER, LIMIT, OFFSET, OPTIONS, USING, WITH, YEARS, CONTROLLING, HOLD, BY, FOR];
    clauses(i, &allowed).and_then(|(i, mut clauses)| {
        let fit = fit(targets, from, &mut clauses);
        let validate = Validate { fit, by: clauses.by.take(), map: clauses.to.take() };
        finish(i, Body::Validate(Box::new(validate)), &mut clauses)
    })
}

pub fn predict(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    if let (i, true) = i.skip(USING) {
        return apply(i);
    }

    let (i, (targets, from)) = targets(i)?;
    let allowed =
        [WHERE, ORDER, LIMIT, OFFSET, OPTIONS, USING, WITH, YEARS, CONTROLLING, HOLD, AT, FOR];
    clauses(i, &allowed).and_then(|(i, mut clauses)| {
        clauses.exclusive(
            AT,
            FOR,
            "AT predicts for one anchor, and FOR for every row of a table",
        )?;
        let at = clauses.at.take().map(|anchor| *anchor);
        let to = clauses.to.take();
        let predict = Predict { fit: fit(targets, from, &mut clauses), at, to };
        finish(i, Body::Predict(Box::new(predict)), &mut clauses)
    })
}

/// `MODEL model FOR source [AT anchor]`, after `PREDICT USING`.
fn apply(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, model) = name(i.expect(MODEL)?, "a model's name")?;
    let (i, to) = verb_source(i.expect(FOR)?)?;
    clauses(i, &[WHERE, ORDER, LIMIT, OFFSET, OPTIONS, AT]).and_then(|(i, mut clauses)| {
        let at = clauses.at.take().map(|at| *at);
        let apply = Apply { model, to, at, options: take(&mut clauses.options) };
        finish(i, Body::Apply(Box::new(apply)), &mut clauses)
    })
}

/// `target, ... FROM source`
fn targets(i: Input<'_>) -> Parsed<'_, (Vec<Columns>, Source)> {
    let (i, targets) = list(columns)(i)?;
    verb_source(i.expect_as(FROM, "FROM or a comma")?).map(|(i, from)| (i, (targets, from)))
}

/// What `VALIDATE` and `PREDICT` share: the model to fit.
fn fit(targets: Vec<Columns>, from: Source, clauses: &mut Clauses) -> Fit {
    Fit {
        targets,
        from,
        using: clauses.using.take(),
        covariates: take(&mut clauses.covariates),
        years: clauses.years.take(),
        controls: take(&mut clauses.controls),
        hold_out: clauses.hold_out.take(),
        options: take(&mut clauses.options),
    }
}

fn columns(i: Input<'_>) -> Parsed<'_, Columns> {
    match i.symbol() {
        DIMENSIONS => Ok((i.next(), Columns::Dimensions(i.span()))),
        VARIABLES => Ok((i.next(), Columns::Variables(i.span()))),
        Star => Err(i.expected_with("a column name", "write VARIABLES or DIMENSIONS for them all")),
        _ => qualified_column(i).map(|(i, name)| (i, Columns::Named(name))),
    }
}

pub fn interpret(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, subject) = subject(i)?;
    let (i, from) = verb_source(i.expect(FROM)?)?;
    clauses(i, SHARED_AND_OPTIONS).and_then(|(i, mut clauses)| {
        let interpret = Interpret { subject: *subject, from, options: take(&mut clauses.options) };
        finish(i, Body::Interpret(Box::new(interpret)), &mut clauses)
    })
}

/// What `INTERPRET` is about: `DIMENSIONS OF` an anchor, one or two anchors, or a column.
fn subject(i: Input<'_>) -> Parsed<'_, Box<Subject>> {
    match (i.symbol(), i.peek(1)) {
        (_, OF) => anchor(i.expect(DIMENSIONS)?.next())
            .map(|(i, anchor)| (i, Box::new(Subject::DimensionsOf(anchor)))),
        // Straight before FROM, a word such as `place` is a column.
        (first, second) if first.opens_anchor() && second != FROM => comparison(i),
        // Only an anchor looks like these, so its parser has the better error.
        (Text, _) | (Word, Text | Open | OpenSquare) => comparison(i),
        _ => name(i, "an anchor or a column name")
            .map(|(i, name)| (i, Box::new(Subject::Column(name)))),
    }
}

/// `anchor [VERSUS anchor]`
fn comparison(i: Input<'_>) -> Parsed<'_, Box<Subject>> {
    let (i, first) = anchor(i)?;
    let (i, has_second) = i.skip(VERSUS);
    let (i, versus) = if has_second {
        anchor(i).map(|(i, second)| (i, Some(Box::new(second))))?
    } else {
        (i, None)
    };
    Ok((i, Box::new(Subject::Anchor { anchor: first, versus })))
}

pub fn change(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, from) = verb_source(i.expect(FROM)?)?;
    // Straight after a condition, BETWEEN would be part of that.
    clauses(i, &[BETWEEN, WHERE, ORDER, LIMIT, OFFSET, OPTIONS]).and_then(|(i, mut clauses)| {
        let years = clauses.years.take().map(|years| *years);
        let change = Change { from, years, options: take(&mut clauses.options) };
        finish(i, Body::Change(Box::new(change)), &mut clauses)
    })
}

pub fn cluster(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, from) = verb_source(i.expect(FROM)?)?;
    clauses(i, SHARED_AND_OPTIONS).and_then(|(i, mut clauses)| {
        finish(
            i,
            Body::Cluster(Cluster { from, options: take(&mut clauses.options) }),
            &mut clauses,
        )
    })
}

pub fn sample(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, rows) = row_count(i)?;
    let (i, from) = verb_source(i.expect(FROM)?)?;
    clauses(i, &[WHERE, ORDER, LIMIT, OFFSET, OPTIONS, BY]).and_then(|(i, mut clauses)| {
        let sample =
            Sample { rows, from, by: clauses.by.take(), options: take(&mut clauses.options) };
        finish(i, Body::Sample(Box::new(sample)), &mut clauses)
    })
}

pub fn estimate(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, truth) = column(i)?;
    let (i, from) = verb_source(i.expect(FROM)?)?;
    clauses(i, &[WHERE, ORDER, LIMIT, OFFSET, OPTIONS, GIVEN]).and_then(|(i, mut clauses)| {
        let help = "name the map's column, as in ESTIMATE truth FROM t GIVEN predicted";
        let given = clauses.given.take().ok_or_else(|| i.expected_with("GIVEN", help))?;
        let estimate = Estimate { truth, from, given, options: take(&mut clauses.options) };
        finish(i, Body::Estimate(Box::new(estimate)), &mut clauses)
    })
}

pub fn ask(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let (i, question) = text(i, "a question in single quotes")?;
    let (i, from) = table(i.expect(FROM)?)?;
    clauses(i, SHARED_AND_OPTIONS).and_then(|(i, mut clauses)| {
        let ask = Ask { question, from, options: take(&mut clauses.options) };
        finish(i, Body::Ask(Box::new(ask)), &mut clauses)
    })
}

pub fn show(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    let of_table =
        |finding| table(i.next()).map(|(i, table)| (i, Body::ShowFinding(finding, table)));
    let known =
        [TABLES, PLACES, MODELS, SHARDS, DICTIONARY, IMPORTANCE, STABILITY, AGREEMENT, ATTENTION];

    let (i, body) = match i.choose(&known) {
        TABLES => (i.next(), Body::ShowTables),
        PLACES => (i.next(), Body::ShowPlaces),
        MODELS => (i.next(), Body::ShowModels),
        SHARDS => table(i.next()).map(|(i, table)| (i, Body::ShowShards(table)))?,
        DICTIONARY => of_table(Finding::Dictionary)?,
        IMPORTANCE => of_table(Finding::Importance)?,
        STABILITY => of_table(Finding::Stability)?,
        AGREEMENT => of_table(Finding::Agreement)?,
        ATTENTION => of_table(Finding::Attention)?,
        _ => return Err(i.expected("what to show, such as TABLES, MODELS or DICTIONARY")),
    };
    clauses(i, SHARED).and_then(|(i, mut clauses)| finish(i, body, &mut clauses))
}

pub fn describe(i: Input<'_>) -> Parsed<'_, Box<Query>> {
    // TABLE is optional, and is the table's own name unless a name follows it.
    let has_keyword = i.symbol() == TABLE && at_name(i.next());
    let (i, name) = table(if has_keyword { i.next() } else { i })?;
    clauses(i, SHARED).and_then(|(i, mut clauses)| finish(i, Body::Describe(name), &mut clauses))
}
