//! The first step of an import: one file into a database of its own, its rows counted by shard.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use landql_core::value::numbers;
use landql_core::{Context, Options, Result, Value};
use landql_formats::import::nodata::Surveys;
use landql_formats::import::{Destination, Portion, import_alone, import_scene};
use landql_geo::{Point, Rect};
use landql_storage::{Block, RowList, Store, Table, TableInfo};
use rkyv::with::AsString;
use rkyv::{Archive, Deserialize, Serialize};

use crate::shards::upkeep::fresh_name;
use crate::shards::{ShardAddress, ShardKey, ShardTask, Worker};

const TABLE: &str = "staged";

/// The blocks whose rows are counted between checks for cancellation.
const BLOCKS_AT_ONCE: usize = 32;

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct StageFile {
    #[rkyv(with = AsString)]
    folder: PathBuf,
    options: Vec<(String, Value)>,
    region_deg: f64,
}

/// A file that has been imported by itself.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct StagedFile {
    pub(super) address: ShardAddress,
    pub(super) info: TableInfo,
    /// Whether each column has any value.
    pub(super) has_values: Vec<bool>,
    /// Its rows for each shard.
    pub(super) shares: Vec<(ShardKey, ShardShare)>,
    pub(super) skipped: u64,
    pub(super) surveys: Surveys,
    pub(super) notes: Vec<String>,
}

/// How many of some rows go to one shard, and where those lie.
#[derive(Default, Archive, Serialize, Deserialize)]
pub(super) struct ShardShare {
    pub rows: u64,
    pub extent: Option<Rect>,
}

impl ShardShare {
    pub fn add(&mut self, more: &Self) {
        self.rows += more.rows;
        self.extent = self.extent.into_iter().chain(more.extent).reduce(Rect::union);
    }
}

/// Where one row belongs.
pub(super) struct Placement {
    pub shard: ShardKey,
    site: Option<Point>,
}

/// Where each row of some blocks belongs, given the side of a region in degrees.
pub(super) fn placements(table: &Table, blocks: &[Block], side: f64) -> Result<Vec<Placement>> {
    let rows = RowList::of(blocks);
    let read = |name| match table.info().column(name) {
        Some(column) => Result::Ok(numbers(&table.read(column, &rows)?)),
        None => Ok(vec![f64::NAN; rows.count()]),
    };
    let place = |((lon, lat), year): ((f64, f64), f64)| {
        let site = (!(lon + lat).is_nan()).then_some(Point { lon, lat });
        let region = site.map(|_| [lon, lat].map(|degrees| (degrees / side).floor() as i32));
        let year = (!year.is_nan()).then_some(year as i64);
        Placement { shard: ShardKey { year, region }, site }
    };
    Ok(read("lon")?.into_iter().zip(read("lat")?).zip(read("year")?).map(place).collect())
}

impl StageFile {
    pub(super) fn new(folder: &Path, options: &Options, region_deg: f64) -> Self {
        // The first option of a name counts, and a staged file is never searched.
        let unindexed = ("index".to_owned(), Value::from(false));
        let options = [unindexed].into_iter().chain(options.pairs()).collect();
        Self { folder: folder.into(), options, region_deg }
    }

    fn shares(&self, table: &Table, context: &Context) -> Result<Vec<(ShardKey, ShardShare)>> {
        let mut shares = BTreeMap::<ShardKey, ShardShare>::new();
        for blocks in table.all().blocks().chunks(BLOCKS_AT_ONCE) {
            context.check()?;
            for run in
                placements(table, blocks, self.region_deg)?.chunk_by(|a, b| a.shard == b.shard)
            {
                let sites = run.iter().filter_map(|row| row.site);
                let extent = sites.map(Rect::at).reduce(Rect::union);
                let share = ShardShare { rows: run.len() as u64, extent };
                shares.entry(run[0].shard).or_default().add(&share);
            }
        }
        Ok(shares.into_iter().collect())
    }
}

impl ShardTask for StageFile {
    const NAME: &'static str = "stage";
    const PROGRESS: &'static str = "Reading the files";
    type Part = Portion;
    type Reply = StagedFile;

    fn run(self, portion: Portion, _: &Worker, context: &Arc<Context>) -> Result<StagedFile> {
        // Its notes go in the reply, for the client to say which files each is about.
        let context = &context.aside();
        let path = self.folder.join(fresh_name(TABLE));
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

        let mut has_values = Vec::new();
        for column in &table.info().columns {
            let bounds = table.overall_bounds(column)?;
            has_values.push(bounds.min <= bounds.max);
        }
        Ok(StagedFile {
            address: ShardAddress { path, rows: table.info().rows() as u64 },
            info: table.info().clone(),
            has_values,
            shares: self.shares(&table, context)?,
            skipped: counts.skipped as u64,
            surveys,
            notes: context.notes(),
        })
    }
}
