//! The tables that `SHOW` makes of a stored analysis.

use landql_core::value::Type::{self, Boolean, Float, Integer, Text};
use landql_core::words::axis_name;
use landql_core::{Error, Result, Value};
use landql_engine::exec::{Computed, Plan, Scan};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast::{Finding, Name};
use landql_grammar::quote_name;
use landql_learn::stats::{by_size, mean_and_deviation, pearson};

use super::{Analysis, METHODS, PAIR_COLUMNS};
use crate::verbs::Series;

type Listing = (Vec<(&'static str, Type)>, Vec<Vec<Value>>);

pub(crate) fn show_finding(planner: &Planner, finding: Finding, name: &Name) -> Result<Plan> {
    let table = planner.table(name)?;
    let plan = Scan::plan(table.clone());
    let scope = Scope::new(planner, &plan.fields);
    let refuse = |why: &str, how: &str| {
        Error::invalid(format!("{} {why}", name.text))
            .help(format!("run ANALYZE {}{how}", quote_name(&name.text)))
            .at(name.span)
    };
    let analysis = Analysis::stored(planner, &table, &scope)?.ok_or_else(|| {
        match table.info().analysis_is_current() {
            None => refuse("has not been analysed", ""),
            Some(_) => refuse("has changed since it was analysed", ""),
        }
    })?;
    let variables = Series::variables(&scope);
    if matches!(finding, Finding::Dictionary | Finding::Stability)
        && (analysis.years.is_empty() || variables.len() < 3)
    {
        planner.context.note("stability is null, as it takes two years and three variables");
    }
    let (columns, rows) = match finding {
        Finding::Dictionary => analysis.dictionary(&variables),
        Finding::Importance => analysis.importance(&variables),
        Finding::Stability => analysis.stability(),
        Finding::Agreement => analysis.agreement(),
        Finding::Attention if analysis.attention.is_empty() => {
            return Err(refuse(
                "was analysed without the transformer",
                " USING spearman, forest, transformer",
            ));
        }
        Finding::Attention => analysis.attention(),
    };
    Ok(Computed::rows(&format!("Stored analysis of {}", name.text), &columns, rows))
}

impl Analysis {
    fn axes(&self) -> std::ops::Range<usize> {
        0..self.spreads.len()
    }

    /// How strongly each of the methods ties an axis to a variable.
    fn strengths(&self, axis: usize, variable: usize) -> [f64; 3] {
        let [forest, transformer] = self.profiles[variable].importances(axis);
        [self.profiles[variable].links[axis].rho.abs(), forest, transformer]
    }

    /// An axis's first variable under each method, if that ties it to any.
    fn firsts(&self, axis: usize) -> [Option<usize>; 3] {
        std::array::from_fn(|method| {
            let strength = |variable: &usize| self.strengths(axis, *variable)[method];
            let tied = (0..self.profiles.len()).filter(|variable| strength(variable) > 0.0);
            tied.min_by(|a, b| by_size(strength(a), strength(b)))
        })
    }

    /// Which of the methods had a choice of variables, without which they could not but agree.
    fn comparable(&self) -> [bool; 3] {
        std::array::from_fn(|method| {
            let scored = |variable: &usize| {
                self.axes().any(|axis| !self.strengths(axis, *variable)[method].is_nan())
            };
            (0..self.profiles.len()).filter(scored).count() >= 2
        })
    }

    fn count_comparable(&self) -> usize {
        self.comparable().into_iter().filter(|&ran| ran).count()
    }

    /// The most methods that give an axis the same first variable.
    fn agreeing(&self, axis: usize) -> usize {
        let firsts = self.firsts(axis);
        firsts
            .iter()
            .flatten()
            .map(|first| firsts.iter().flatten().filter(|other| *other == first).count())
            .max()
            .unwrap_or(0)
    }

    /// For each pair of years, Pearson's r between an axis's correlations in the two.
    fn year_pairs(&self, axis: usize) -> impl Iterator<Item = (i32, i32, f64)> + Clone {
        self.years.iter().enumerate().flat_map(move |(index, first)| {
            self.years[index + 1..].iter().map(move |second| {
                (
                    first.0,
                    second.0,
                    pearson(first.1[axis].iter().zip(&second.1[axis]).map(|(&a, &b)| [a, b])),
                )
            })
        })
    }

    fn dictionary(&self, variables: &[Series]) -> Listing {
        let comparable = self.count_comparable() >= 2;
        let row = |axis: usize| {
            let firsts = self.firsts(axis);
            let agreeing = self.agreeing(axis);
            let name = |method: usize| {
                Value::from(firsts[method].map(|first| variables[first].name.as_str()))
            };
            let strength = |method: usize| {
                Value::from(firsts[method].map(|first| self.strengths(axis, first)[method]))
            };
            let profile = firsts[0].map(|first| &self.profiles[first]);
            vec![
                axis_name(axis).into(),
                name(0),
                profile.map(|profile| profile.links[axis].rho).into(),
                firsts[0].and_then(|first| variables[first].variable().category).into(),
                name(1),
                name(2),
                comparable.then_some(agreeing >= 2).into(),
                mean_and_deviation(self.year_pairs(axis).map(|pair| pair.2)).0.into(),
                profile.map(|profile| profile.links[axis].partial).into(),
                strength(1),
                strength(2),
                comparable.then_some(agreeing as i64).into(),
                profile.map(|profile| profile.n as i64).into(),
            ]
        };
        let columns = vec![
            ("dimension", Text),
            ("variable", Text),
            ("rho", Float),
            ("category", Text),
            ("forest_variable", Text),
            ("transformer_variable", Text),
            ("concordant", Boolean),
            ("stability", Float),
            ("rho_partial", Float),
            ("forest", Float),
            ("transformer", Float),
            ("agreement", Integer),
            ("n", Integer),
        ];
        (columns, strongest_first(self.axes().map(row).collect()))
    }

    fn importance(&self, variables: &[Series]) -> Listing {
        let row = |(axis, variable): (usize, usize)| {
            let profile = &self.profiles[variable];
            let [forest, transformer] = profile.importances(axis);
            let link = profile.links[axis];
            let mut row = vec![axis_name(axis).into(), variables[variable].name.as_str().into()];
            row.extend([link.rho, link.partial, forest, transformer].map(Value::from));
            row.push((profile.n as i64).into());
            for found in [&profile.forest, &profile.transformer].map(Option::as_ref) {
                row.extend([
                    found.map(|found| found.r2).into(),
                    found.map(|found| found.n as i64).into(),
                ]);
            }
            row
        };
        let models = [
            ("forest_r2", Float),
            ("forest_n", Integer),
            ("transformer_r2", Float),
            ("transformer_n", Integer),
        ];
        ([&PAIR_COLUMNS[..], &models].concat(), strongest_first(self.pairs().map(row).collect()))
    }

    /// Every axis with every variable.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.axes().flat_map(|axis| (0..self.profiles.len()).map(move |variable| (axis, variable)))
    }

    fn stability(&self) -> Listing {
        let rows = self.axes().flat_map(|axis| {
            self.year_pairs(axis).map(move |(first, second, r)| {
                vec![
                    axis_name(axis).into(),
                    i64::from(first).into(),
                    i64::from(second).into(),
                    r.into(),
                ]
            })
        });
        (
            vec![("dimension", Text), ("year", Integer), ("other_year", Integer), ("r", Float)],
            rows.collect(),
        )
    }

    fn agreement(&self) -> Listing {
        let ran = self.comparable();
        let firsts = Vec::from_iter(self.axes().map(|axis| self.firsts(axis)));
        let row = |methods: String, axes: Option<usize>, r: f64| {
            let share = axes.map(|axes| axes as f64 / self.spreads.len() as f64);
            vec![methods.into(), axes.map(|axes| axes as i64).into(), share.into(), r.into()]
        };
        let of_pair = |[a, b]: [usize; 2]| {
            let same = firsts
                .iter()
                .filter(|firsts| firsts[a].is_some() && firsts[a] == firsts[b])
                .count();
            let both = self
                .pairs()
                .map(|(axis, variable)| self.strengths(axis, variable))
                .map(|all| [all[a], all[b]]);
            row(
                format!("{}, {}", METHODS[a], METHODS[b]),
                (ran[a] && ran[b]).then_some(same),
                pearson(both),
            )
        };
        let at_least = |(methods, count): (&str, usize)| {
            let axes = self.axes().filter(|&axis| self.agreeing(axis) >= count).count();
            row(methods.into(), (self.count_comparable() >= count).then_some(axes), f64::NAN)
        };
        let rows = [[0, 1], [0, 2], [1, 2]]
            .map(of_pair)
            .into_iter()
            .chain([("any two", 2), ("all three", 3)].map(at_least));
        (vec![("methods", Text), ("axes", Integer), ("share", Float), ("r", Float)], rows.collect())
    }

    fn attention(&self) -> Listing {
        let count = self.spreads.len();
        let row = |(pair, &weight): (usize, &f64)| {
            vec![axis_name(pair / count).into(), axis_name(pair % count).into(), weight.into()]
        };
        (
            vec![("dimension", Text), ("attends_to", Text), ("weight", Float)],
            self.attention.iter().enumerate().map(row).collect(),
        )
    }
}

/// Sorts rows by their third column, which is rho.
fn strongest_first(mut rows: Vec<Vec<Value>>) -> Vec<Vec<Value>> {
    let rho = |row: &Vec<Value>| row[2].as_f64().unwrap_or(f64::NAN);
    rows.sort_by(|a, b| by_size(rho(a), rho(b)));
    rows
}
