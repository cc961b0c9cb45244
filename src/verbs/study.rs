//! What the verbs that fit models share: their targets, their method, and how rows are to be dealt.

use landql_core::value::Type;
use landql_core::words::{counted, excerpt, list};
use landql_core::{Context, Error, Options, Result};
use landql_engine::exec::{Expr, Plan};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast;
use landql_learn::models::{Folds, Method, Transformer};

use super::layout::{Design, LEAST_ROWS, blocks, too_few};
use super::sample::Wanted;
use super::sampler::Sampler;
use super::target::{Target, Task, Values};
use super::{Series, method};

/// How a set of targets is to be modelled.
#[derive(Clone)]
pub(super) struct Study {
    pub sampler: Sampler,
    pub targets: Vec<Series>,
    pub controls: Vec<Series>,
    pub method: Method,
    pub design: Design,
    pub task: Task,
    pub dimension: usize,
    /// The column whose values keep rows together.
    pub group: Option<String>,
    /// Whether the table could hold real AlphaEarth embeddings.
    pub alphaearth: bool,
}

/// Targets that cannot be modelled, each with the reason.
pub(super) type Failed = Vec<(usize, Error)>;

/// Where a plan's rows have their embedding, place and time.
pub(super) fn wanted(scope: &Scope, plan: &Plan, purpose: &str) -> Result<(Wanted, usize)> {
    let column = |index| Expr::column(&plan.fields, index);
    let (embedding, dimension) = scope.embedding(purpose)?;
    let wanted = Wanted {
        embedding: Some(column(embedding)),
        coordinates: scope.coordinates().map(|both| both.map(column)),
        year: plan.position("year").map(column),
        ..Wanted::default()
    };
    Ok((wanted, dimension))
}

impl Study {
    pub const OPTIONS: [&str; 8] =
        ["folds", "block_deg", "block_km", "buffer_km", "group", "task", "sample", "seed"];

    /// The study that `VALIDATE` or `PREDICT` describes, on the rows of `input`.
    pub fn described(planner: &Planner, clause: &ast::Validate, input: &Plan) -> Result<Self> {
        let scope = Scope::new(planner, &input.fields);
        let targets = Series::listed(&scope, &clause.targets, Series::named)?;
        if let Some(target) = targets
            .iter()
            .find(|target| target.is_of_embedding() || target.expr.kind.dimension().is_some())
        {
            let why = format!(
                "{} is part of the embedding, which is what the model predicts from",
                target.name
            );
            return Err(Error::invalid(why).at(target.expr.span));
        }
        let named = Options::using(clause.using.as_ref(), "model", &method::names())?;
        let options = planner
            .options(&clause.options, &[&Self::OPTIONS, method::option_names(named)].concat())?;
        let mut study = Self::new(planner, input, targets, &options)?;
        let at_using = |error: Error| match &clause.using {
            Some(name) => error.at(name.span),
            None => error,
        };
        let name = study.settle_task(clause.using.as_ref().map(|_| named)).map_err(at_using)?;
        study = study.using(method::method(name, &options)?).map_err(at_using)?;
        study.sampler.streamed = name == "ridge";
        study.controls = Series::all_numeric(&scope, &clause.controls)?;
        if let (Task::Classify, Some(control)) = (study.task, clause.controls.first()) {
            return Err(Error::invalid("controls adjust a correlation, and classes have none")
                .at(control.span));
        }
        if let Some(area) = &clause.hold_out {
            scope.lon_lat("HOLD OUT")?;
            study.design.hold_out = Some(scope.area(area)?);
        }
        scope.fit_components(input, 0)?;
        Ok(study)
    }

    /// One that uses ridge.
    pub fn new(
        planner: &Planner,
        input: &Plan,
        targets: Vec<Series>,
        options: &Options,
    ) -> Result<Self> {
        let scope = Scope::new(planner, &input.fields);
        let (mut wanted, dimension) = wanted(&scope, input, "a model")?;
        let group = options.name("group")?.map(|name| Series::named(&scope, &name)).transpose()?;
        wanted.group = group.as_ref().map(|group| group.expr.clone());
        let blocks = blocks(options)?;
        let buffer_km = options.number("buffer_km", 0.0..=20_000.0)?.unwrap_or(0.0);
        if blocks.is_some() || buffer_km > 0.0 {
            scope.lon_lat("a block or a buffer")?;
        }
        if blocks.is_some() && group.is_some() {
            return Err(Error::invalid("folds are made of blocks or of groups, not both"));
        }
        let method = Method::Ridge { penalty: None };
        let folds = options.count("folds", 2..=Folds::MOST)?.unwrap_or(5);
        let sampler = Sampler::new(input.clone(), wanted, options, method::usual_rows(&method))?;
        Ok(Self {
            design: Design {
                folds,
                blocks,
                buffer_km,
                hold_out: None,
                grouped: group.is_some(),
                seed: sampler.seed,
            },
            sampler,
            targets,
            controls: Vec::new(),
            method,
            task: match options.choice("task", &["regress", "classify"])? {
                None => Task::Unstated,
                Some("regress") => Task::Regress,
                Some(_) => Task::Classify,
            },
            dimension,
            group: group.map(|group| group.name),
            alphaearth: dimension == 64 && !planner.synthetic.get(),
        })
    }

    /// The same study with another model.
    pub fn using(&self, method: Method) -> Result<Self> {
        if let Method::Transformer(_) = method {
            Transformer::require(self.dimension)?;
        }
        Ok(Self {
            method,
            sampler: self.sampler.of_size(method::usual_rows(&method)),
            ..self.clone()
        })
    }

    pub fn require_amounts(&self, verb: &str) -> Result<()> {
        match self.task {
            Task::Classify => {
                Err(Error::invalid(format!("{verb} relates axes to amounts, not classes"))
                    .help("use VALIDATE or PREDICT for classes"))
            }
            _ => Ok(()),
        }
    }

    /// Tells classes from amounts by the targets' types and the model named, and names the model.
    fn settle_task(&mut self, named: Option<&'static str>) -> Result<&'static str> {
        let first = |kinds: &[Type]| {
            self.targets
                .iter()
                .find(|target| kinds.contains(&target.expr.kind))
                .map(|target| &target.name)
        };
        let classes = first(if self.task == Task::Regress {
            &[Type::Text]
        } else {
            &[Type::Text, Type::Boolean]
        });
        match (self.task, classes, first(&[Type::Integer, Type::Float]), named) {
            (Task::Regress, Some(text), ..) => {
                return Err(Error::invalid(format!(
                    "{text} is text, so it can only be classified"
                )));
            }
            (Task::Regress, .., Some("logistic")) => {
                return Err(Error::invalid("logistic predicts classes, not amounts")
                    .help("use ridge, forest, knn or transformer"));
            }
            (Task::Unstated, _, _, Some("logistic")) | (Task::Unstated, Some(_), None, _) => {
                self.task = Task::Classify
            }
            (Task::Unstated, Some(classes), Some(amount), _) => {
                return Err(Error::invalid(format!(
                    "{classes} has classes and {amount} is a number, \
                    and their results have different columns"
                ))
                .help("use a statement for each, or add OPTIONS (task = 'classify')"));
            }
            _ => {}
        }
        match (self.task, named) {
            (Task::Classify, Some("ridge")) => {
                Err(Error::invalid("ridge predicts amounts, not classes")
                    .help("use logistic, forest, knn or transformer"))
            }
            (Task::Classify, None) => Ok("logistic"),
            (_, named) => Ok(named.unwrap_or("ridge")),
        }
    }

    pub fn label(&self, verb: &str) -> String {
        format!(
            "{verb} ({}, {} folds) {}",
            self.method.name(),
            self.design.folds,
            Series::summary(&self.targets)
        )
    }

    /// What a target is, given how many rows have it and their values. The inner
    /// error says why it cannot be one.
    pub fn target(
        &self,
        index: usize,
        measured: usize,
        values: &dyn Values,
    ) -> Result<Result<Target>> {
        match measured {
            ..LEAST_ROWS => Ok(Err(self.cannot(index, too_few(measured, LEAST_ROWS).message()))),
            _ => Target::judge(&self.targets[index], self.task, measured, values),
        }
    }

    pub fn cannot(&self, index: usize, why: &str) -> Error {
        Error::invalid(format!("{} cannot be modelled: {why}", self.targets[index].name))
    }

    /// Says which scores are partly the embedding model's memory of what it was trained on.
    pub fn note_recall(&self, context: &Context) {
        self.recall_note().into_iter().for_each(|note| context.note(note));
    }

    pub fn recall_note(&self) -> Option<String> {
        let seen = self.targets.iter().filter(|target| target.variable().trained_on);
        let names = Vec::from_iter(seen.map(|target| &target.name));
        (self.alphaearth && !names.is_empty()).then(|| {
            let names = excerpt(&list(&names, "and"), 100);
            format!(
                "AlphaEarth was trained on climate, elevation and land cover, \
                so with its embeddings a score for {names} is partly recall"
            )
        })
    }
}

pub(super) fn note_unplaced(count: usize, target: &str, context: &Context) {
    if count > 0 {
        let some = counted(count, "measurement");
        context.note(format!("{some} of {target} without coordinates took no part"));
    }
}

/// Notes why some targets failed, or fails itself if nothing was `done`.
pub(super) fn excuse(mut failed: Failed, done: bool, context: &Context) -> Result<()> {
    failed.sort_by_key(|failure| failure.0);
    for (_, why) in failed {
        if !done {
            return Err(why);
        }
        context.note(why.message());
    }
    Ok(())
}
