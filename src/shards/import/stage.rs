//! The first step of an import: one file into a database of its own, and a census of its rows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use landql_core::value::numbers;
use landql_core::{Context, Options, Result, Value};
use landql_formats::import::nodata::Surveys;
use landql_formats::import::{Destination, Portion, import_alone, import_scene};
use landql_geo::{Point, Rect};
use landql_storage::{Block, Rows, Store, Table, TableInfo};
use rkyv::with::AsString;
use rkyv::{Archive, Deserialize, Serialize};

use crate::shards::catalog::Cell;
use crate::shards::upkeep::fresh_name;
use crate::shards::{Address, Task, Worker};

const TABLE: &str = "staged";

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct StageFile {
    #[rkyv(with = AsString)]
    folder: PathBuf,
    options: Vec<(String, Value)>,
    region_deg: f64,
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(super) address: Address,
    pub(super) info: TableInfo,
    /// Whether each column has any value.
    pub(super) filled: Vec<bool>,
    pub(super) census: Vec<(Cell, Census)>,
    pub(super) skipped: u64,
    pub(super) surveys: Surveys,
    pub(super) notes: Vec<String>,
}

/// Some rows of one cell.
#[derive(Default, Archive, Serialize, Deserialize)]
pub(super) struct Census {
    pub rows: u64,
    pub extent: Option<Rect>,
}

impl Census {
    pub fn add(&mut self, more: &Self) {
        self.rows += more.rows;
        self.extent = self.extent.into_iter().chain(more.extent).reduce(Rect::union);
    }
}

/// The cell of each of some rows, and its site if it has one.
pub(super) fn cells(
    table: &Table,
    blocks: &[Block],
    region_deg: f64,
) -> Result<Vec<(Cell, Option<Point>)>> {
    let rows = Rows::of(blocks);
    let read = |name| match table.info().column(name) {
        Some(column) => Result::Ok(numbers(&table.read(column, &rows)?)),
        None => Ok(vec![f64::NAN; rows.count()]),
    };
    let cell = |((lon, lat), year): ((f64, f64), f64)| {
        let site = (!(lon + lat).is_nan()).then_some(Point { lon, lat });
        let region = site.map(|_| [lon, lat].map(|degrees| (degrees / region_deg).floor() as i32));
        (((!year.is_nan()).then_some(year as i64), region), site)
    };
    Ok(read("lon")?.into_iter().zip(read("lat")?).zip(read("year")?).map(cell).collect())
}

impl StageFile {
    pub(super) fn new(folder: &Path, options: &Options, region_deg: f64) -> Self {
        let unindexed = ("index".to_owned(), Value::from(false));
        let options = [unindexed].into_iter().chain(options.pairs()).collect();
        Self { folder: folder.into(), options, region_deg }
    }

    fn census(&self, table: &Table, context: &Context) -> Result<Vec<(Cell, Census)>> {
        let mut all = BTreeMap::<Cell, Census>::new();
        for blocks in table.all().blocks().chunks(32) {
            context.check()?;
            for run in cells(table, blocks, self.region_deg)?.chunk_by(|a, b| a.0 == b.0) {
                let extent = run.iter().filter_map(|row| row.1.map(Rect::at)).reduce(Rect::union);
                all.entry(run[0].0).or_default().add(&Census { rows: run.len() as u64, extent });
            }
        }
        Ok(all.into_iter().collect())
    }
}

impl Task for StageFile {
    const NAME: &'static str = "stage";
    const DOING: &'static str = "Reading the files";
    type Part = Portion;
    type Reply = Staged;

    fn run(self, portion: Portion, _: &Worker, context: &Arc<Context>) -> Result<Staged> {
        let (path, context) = (self.folder.join(fresh_name(TABLE)), &context.aside());
        let store = Store::new(&path)?;
        let mut transaction = store.begin(context)?;
        let to = Destination {
            transaction: &mut transaction,
            table: TABLE,
            replace: false,
            options: &Options::given(self.options.iter().cloned()),
            context,
        };
        let (counts, surveys) = match portion {
            Portion::File(input) => import_alone(input, to)?,
            Portion::Scene(files) => import_scene(&files, to)?,
        };
        let table = transaction.table(TABLE)?;
        transaction.commit()?;
        let filled = |column| table.overall_bounds(column).map(|bounds| bounds.min <= bounds.max);
        Ok(Staged {
            address: Address { path, rows: table.info().rows() as u64 },
            info: table.info().clone(),
            filled: table
                .info()
                .columns
                .iter()
                .map(filled)
                .collect::<landql_storage::Result<_>>()?,
            census: self.census(&table, context)?,
            skipped: counts.skipped as u64,
            surveys,
            notes: context.notes(),
        })
    }
}
