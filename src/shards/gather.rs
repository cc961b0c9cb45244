//! The operator that brings rows from shards. Each shard runs the verb, applies the conditions on
//! its results, and keeps only those that could be within the limit.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::compute::SortOptions;
use landql_core::words::{counted, grouped};
use landql_core::{Context, Error, Result};
use landql_engine::exec::{
    Batch, Batches, Expr, Field, Limit, Needed, Operator, Plan, Project, Sort, SortKey,
    TableProvider,
};
use landql_formats::export::{Format, export};
use landql_storage::OsDisk;
use rkyv::with::AsString;
use rkyv::{Archive, Deserialize, Serialize};

use super::search::ShardSearch;
use super::{Address, Portable, Selected, Sharded, Task, Worker};
use crate::Results;
use crate::verbs::sharded::ShardPrediction;
use crate::verbs::sharded::change::ShardChange;

/// The most that one shard may send.
const MOST_BYTES: usize = 1 << 30;

/// Many replies of this many rows can wait to be read.
const FEW_ROWS: u64 = 1000;

/// What a shard makes of the rows that are picked.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) enum Stage {
    Rows,
    Search(ShardSearch),
    Predict(ShardPrediction),
    Change(ShardChange),
}

/// The shards of each part of a job: one, or for `CHANGE` an earlier and a later.
pub(crate) type Parts = Vec<(usize, Vec<Address>)>;

/// A verb whose result is the shards' results put together.
pub(crate) trait Verb: Send + Sync {
    fn label(&self, context: &Context) -> Result<String>;

    fn inputs(&self) -> Vec<&Plan> {
        Vec::new()
    }

    /// Does what must come first, such as a fit, and says what the shards are to do then.
    fn prepare(&self, gather: &Gather, context: &Arc<Context>) -> Result<(Stage, Parts)>;
}

#[derive(Clone)]
pub(crate) struct Gather {
    pub rows: Sharded,
    verb: Option<Arc<dyn Verb>>,
    fields: Vec<Field>,
    /// Conditions on the verb's results.
    after: Vec<Expr>,
    /// The user's keys, and then the verb's own.
    order: Vec<SortKey>,
    reordered: bool,
    limit: usize,
}

impl Gather {
    /// The rows themselves.
    pub fn scan(rows: Sharded) -> Plan {
        let fields = rows.filter.fields();
        let (after, order) = Default::default();
        Self { rows, verb: None, fields, after, order, reordered: false, limit: usize::MAX }.plan()
    }

    /// A verb's results, in an order of its own if it has one.
    pub fn verb(
        rows: Sharded,
        verb: impl Verb + 'static,
        fields: Vec<Field>,
        order: Vec<SortKey>,
    ) -> Self {
        let verb = Some(Arc::new(verb) as _);
        Self { rows, verb, fields, after: Vec::new(), order, reordered: false, limit: usize::MAX }
    }

    pub fn plan(self) -> Plan {
        Plan::new(self.fields.clone(), self)
    }

    /// In another order. It may still give more than `limit` rows, so a `Limit` must follow.
    pub fn arranged(&self, mut keys: Vec<SortKey>, limit: usize) -> Self {
        let reordered = self.reordered || !keys.is_empty();
        keys.extend(self.order.iter().cloned());
        Self { order: keys, reordered, limit, ..self.clone() }
    }

    /// How many of the verb's first rows, in its own order, are all that can matter.
    pub fn leading(&self) -> Option<usize> {
        (self.limit != usize::MAX && !self.reordered && self.after.is_empty()).then_some(self.limit)
    }

    /// A part for each shard that may have some of the rows.
    pub fn parts(&self) -> Result<Parts> {
        Ok(self.rows.parts()?.into_iter().map(|(home, shard)| (home, vec![shard])).collect())
    }

    fn start(
        &self,
        sink: Sink,
        context: &Arc<Context>,
    ) -> Result<impl Iterator<Item = Result<(u64, Vec<u8>)>> + Send + use<>> {
        let (rows, after) = (self.rows.selected()?, Portable::new(&self.after)?);
        // A shard's rows come in the verb's order, and another only helps it to keep the first.
        let order = if self.reordered && self.limit != usize::MAX { &self.order[..] } else { &[] };
        let keys = Portable::new(order.iter().map(|key| &key.expr))?;
        let (stage, parts) = match &self.verb {
            Some(verb) => verb.prepare(self, context)?,
            None => (Stage::Rows, self.parts()?),
        };
        let directions = order.iter().map(|key| (key.options.descending, key.options.nulls_first));
        let task = Read {
            rows,
            stage,
            after,
            keys,
            directions: directions.collect(),
            limit: self.limit as u64,
            sink,
        };
        self.rows.cluster.dispatch(&task, parts, context)
    }

    /// Has each shard write its rows of a plan to a file, with its name in place of the `*` in the
    /// path's last part. Returns the numbers of rows and files; `None` if the plan merges shards.
    pub fn export(
        plan: &Plan,
        columns: &[usize],
        path: &Path,
        geometry: Option<bool>,
        remarks: (bool, Option<String>),
        context: &Arc<Context>,
    ) -> Result<Option<(usize, usize)>> {
        let all = Vec::from_iter((0..plan.fields.len()).map(|at| Expr::column(&plan.fields, at)));
        let (input, exprs) = plan
            .operator::<Project>()
            .map_or((plan, &all), |project| (&project.input, &project.exprs));
        let Some(gather) = input.operator::<Self>().filter(|gather| !gather.reordered) else {
            return Ok(None);
        };
        let sink = Sink::Files {
            path: std::path::absolute(path)?,
            geometry,
            names: columns.iter().map(|&column| plan.fields[column].name.clone()).collect(),
            values: Portable::new(columns.iter().map(|&column| &exprs[column]))?,
            remarks,
        };
        let counts = gather.start(sink, context)?.map(|reply| reply.map(|reply| reply.0 as usize));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        Ok(Some((counts.iter().sum(), counts.len())))
    }
}

impl Operator for Gather {
    fn explain(&self, context: &Context) -> Result<String> {
        let Self { rows, fields, .. } = self;
        let mut line = format!(
            "Gather {}{}, from {} of {}",
            rows.info().name,
            rows.filter.explain(),
            grouped(rows.candidates()?.len()),
            counted(rows.catalog.shards.len(), "shard")
        );
        if let Some(verb) = &self.verb {
            line += &format!(": {}", verb.label(context)?);
        }
        if !self.after.is_empty() {
            line += &format!(", keeping {}", Expr::show_all(&self.after, fields, " AND "));
        }
        if self.limit != usize::MAX {
            line += &format!(", at most {} from each", counted(self.limit, "row"));
        }
        Ok(line)
    }

    fn inputs(&self) -> Vec<&Plan> {
        self.verb.as_ref().map_or(Vec::new(), |verb| verb.inputs())
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let unmerged = Plan::new(self.fields.clone(), Unmerged(self.clone()));
        sorted(unmerged, self.order.clone(), self.limit).run(needed, context)
    }

    fn push_filter(&self, conditions: &[Expr]) -> Option<Arc<dyn Operator>> {
        let mut filtered = self.clone();
        match filtered.verb {
            Some(_) => filtered.after.extend_from_slice(conditions),
            None => filtered.rows.filter.conditions.extend_from_slice(conditions),
        }
        Some(Arc::new(filtered))
    }

    fn push_order(&self, keys: &[SortKey], limit: usize) -> Option<Arc<dyn Operator>> {
        Some(Arc::new(self.arranged(keys.to_vec(), limit)))
    }

    fn provider(&self) -> Option<&dyn TableProvider> {
        (self.verb.is_none() && self.order.is_empty()).then_some(&self.rows)
    }
}

fn sorted(mut plan: Plan, keys: Vec<SortKey>, limit: usize) -> Plan {
    if !keys.is_empty() {
        plan = plan.then(|input| Sort { input, keys, limit });
    }
    plan.then(|input| Limit { input, offset: 0, count: limit })
}

/// Each shard's rows in turn.
struct Unmerged(Arc<Gather>);

impl Operator for Unmerged {
    fn explain(&self, context: &Context) -> Result<String> {
        self.0.explain(context)
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let (replies, needed) =
            (self.0.start(Sink::Reply(needed.clone()), context)?, needed.clone());
        Ok(Box::new(replies.flat_map(move |reply| {
            let batches = reply.and_then(|(_, bytes)| unpack(bytes, &needed));
            batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        })))
    }
}

/// The needed columns of some batches, as a reply has them, and how many rows there are.
pub(super) fn pack(
    batches: impl Iterator<Item = Result<Batch>>,
    needed: &[bool],
) -> Result<(u64, Vec<u8>)> {
    let (mut bytes, mut size, mut rows) = (Vec::new(), 0, 0);
    let bounded = batches.map(|batch| {
        let batch = batch?.only(needed);
        (size, rows) = (size + batch.bytes(), rows + batch.rows as u64);
        match size > MOST_BYTES {
            true => Err(Error::invalid("a shard has over 1 GiB of rows to send").help(
                "ask for fewer rows or columns, or have each shard write its own file, with \
                EXPORT (...) TO 'folder/*.parquet'",
            )),
            false => Ok(batch),
        }
    });
    Batch::write_all(bounded, &mut bytes)?;
    Ok((rows, bytes))
}

pub(super) fn unpack(bytes: Vec<u8>, needed: &[bool]) -> Result<Batches> {
    match bytes.is_empty() {
        true => Ok(Box::new(std::iter::empty())),
        false => Batch::read_all(Cursor::new(bytes), needed.to_vec()),
    }
}

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Read {
    rows: Selected,
    stage: Stage,
    after: Portable,
    keys: Portable,
    /// Whether each key descends, and has its nulls first.
    directions: Vec<(bool, bool)>,
    limit: u64,
    sink: Sink,
}

#[derive(Archive, Serialize, Deserialize)]
enum Sink {
    Reply(Needed),
    Files {
        #[rkyv(with = AsString)]
        path: PathBuf,
        geometry: Option<bool>,
        names: Vec<String>,
        values: Portable,
        /// Whether the rows are synthetic, and their credit.
        remarks: (bool, Option<String>),
    },
}

impl Task for Read {
    const NAME: &'static str = "read";
    const DOING: &'static str = "Reading the shards";
    type Part = Vec<Address>;
    type Reply = (u64, Vec<u8>);

    fn is_bulky(&self) -> bool {
        matches!(self.sink, Sink::Reply(_)) && self.limit > FEW_ROWS
    }

    fn recall(&self) -> f64 {
        if let Stage::Search(search) = &self.stage { search.recall } else { 1.0 }
    }

    fn run(
        self,
        shards: Self::Part,
        worker: &Worker,
        context: &Arc<Context>,
    ) -> Result<Self::Reply> {
        let own = &shards[shards.len() - 1];
        let rows = self.rows.plan(own, worker)?;
        let plan = match self.stage {
            Stage::Rows => rows,
            Stage::Search(search) => search.plan(&rows)?,
            Stage::Predict(prediction) => prediction.plan(rows, context)?,
            Stage::Change(change) => {
                change.plan([self.rows.plan(&shards[0], worker)?, rows], context)?
            }
        };
        let key = |(expr, (descending, nulls_first))| SortKey {
            expr,
            options: SortOptions { descending, nulls_first },
        };
        let keys = self.keys.exprs()?.into_iter().zip(self.directions).map(key).collect();
        let plan = sorted(plan.filtered(self.after.exprs()?), keys, self.limit as usize);
        match self.sink {
            Sink::Reply(needed) => pack(plan.run(&needed, context)?, &needed),
            Sink::Files { path, geometry, names, values, remarks: (synthetic, credit) } => {
                let exprs = values.exprs()?;
                let field = |(name, expr): (String, &Expr)| Field::new(name, expr.kind);
                let fields = names.into_iter().zip(&exprs).map(field).collect();
                let plan = Plan::new(fields, Project { input: plan, exprs });
                let results = Results::run(&plan, plan.visible(), synthetic, context)?;
                let (path, tables) = (file_for(&path, own), [worker.table(own)?]);
                let format = Format::of(&path, geometry)?;
                let results = results.crediting(credit)?;
                let rows = export(
                    &OsDisk,
                    &path,
                    format,
                    &results.schema(),
                    results,
                    &tables,
                    &context.muted(),
                )?;
                Ok((rows as u64, Vec::new()))
            }
        }
    }
}

/// The path with a shard's year and corner in place of its `*`.
fn file_for(pattern: &Path, shard: &Address) -> PathBuf {
    let cell = shard.path.with_extension("").with_extension("");
    let [name, cell] =
        [pattern, &cell].map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    pattern.with_file_name(name.replacen('*', &cell, 1))
}
