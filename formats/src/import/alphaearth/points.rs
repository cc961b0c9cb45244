//! `IMPORT ALPHAEARTH ... AT`: each row of a file, with the vector of the pixel that it is in.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, UInt32Array};
use arrow::compute::take;
use landql_core::value::{numbers, vectors};
use landql_core::words::{UniqueNames, counted};
use landql_core::{Error, Options, Result, Value};
use landql_geo::Point;
use landql_storage::Rows;

use super::Request;
use super::index::{Entry, Index};
use crate::import::input::Input;
use crate::import::raster::{Job, Keep, Layer, Sum};
use crate::import::tally::Tally;
use crate::import::{
    Destination, Imported, NO_EMBEDDING, import_batches, import_tables, note_repeat,
};
use crate::raster::{Block, Zone, stored_bytes, visit};

/// The rows of the file.
struct Points {
    columns: Vec<(String, ArrayRef)>,
    sites: Vec<Option<Point>>,
    /// Each row's own year, if that is the one to read; NaN where it has none.
    years: Option<Vec<f64>>,
    /// Rows that could not be read.
    skipped: usize,
}

impl Points {
    /// Imports the file into a scratch database, so that it is read as any other.
    fn read(path: &str, own_years: bool, to: &Destination) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let context = &to.context.aside();
        let scratch = landql_storage::Store::new(&folder.path().join("points"))?;
        let transaction = &mut scratch.begin(context)?;
        let inputs = Input::all(path, context)?;
        let counts = import_tables(&inputs, None, Destination { transaction, context, ..*to })?;
        let notes = context.notes().into_iter().filter(|note| !note.contains(NO_EMBEDDING));
        notes.for_each(|note| to.context.note(note));
        let table = transaction.table(to.table)?;
        let rows = Rows::of(table.all().blocks());
        let mut columns = Vec::new();
        for column in &table.info().columns {
            columns.push((column.name.clone(), table.read(column, &rows)?));
        }
        let find =
            |name: &str| columns.iter().position(|column| column.0.eq_ignore_ascii_case(name));
        let place = find("lon").zip(find("lat")).or(find("x").zip(find("y")));
        let (lon, lat) = place.ok_or_else(|| {
            Error::data(format!("no coordinates were found in {path}"))
                .help("name them with OPTIONS (lon = 'column', lat = 'column')")
        })?;
        let year = find("year");
        (columns[lon].0, columns[lat].0) = ("lon".into(), "lat".into());
        let site = |(lon, lat): (f64, f64)| {
            (lon + lat).is_finite().then(|| Point::new(lon, lat)).transpose()
        };
        let sites = numbers(&columns[lon].1).into_iter().zip(numbers(&columns[lat].1)).map(site);
        let sites = sites.collect::<Result<_>>()?;
        let years = year.filter(|_| own_years).map(|year| numbers(&columns.remove(year).1));
        if let Some(year) = year.filter(|_| !own_years) {
            let mut taken = UniqueNames::default();
            columns.iter().for_each(|column| drop(taken.claim(&column.0)));
            columns[year].0 = taken.claim("year_in_file");
            to.context.note(format!("the file's column year is named {}", columns[year].0));
        }
        Ok(Self { columns, sites, years, skipped: counts.skipped })
    }

    fn is_due(&self, row: usize, year: i64) -> bool {
        self.years.as_ref().is_none_or(|years| years[row] == year as f64)
    }

    /// Each file that may have some of the points, with their rows.
    fn by_file<'i>(
        &self,
        index: &'i Index,
        years: &[i64],
        reach: f64,
    ) -> Vec<(&'i Entry, Vec<usize>)> {
        let placed = self.sites.iter().enumerate().filter_map(|(row, site)| Some((row, (*site)?)));
        let mut placed = Vec::from_iter(placed.map(|(row, site)| (Zone::holding(site), site, row)));
        placed.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.lat.total_cmp(&b.1.lat)));
        let rows_in = |entry: &Entry| {
            let rect = entry.reach(reach);
            let start = placed.partition_point(|at| (at.0, at.1.lat) < (entry.zone, rect.south));
            let level = placed[start..]
                .iter()
                .take_while(|at| at.0 == entry.zone && at.1.lat <= rect.north);
            // 180 degrees itself is in the first zone.
            let along = |lon: f64| lon.abs() == 180.0 || (rect.west..=rect.east).contains(&lon);
            Vec::from_iter(
                level.filter(|at| along(at.1.lon) && self.is_due(at.2, entry.year)).map(|at| at.2),
            )
        };
        let entries = index.entries.iter().filter(|entry| years.contains(&entry.year));
        entries.map(|entry| (entry, rows_in(entry))).filter(|file| !file.1.is_empty()).collect()
    }

    /// Adds the rows that have a vector in one year.
    fn store(&self, year: i64, sums: BTreeMap<usize, Sum>, to: &mut Destination) -> Result<usize> {
        let (mut rows, mut axes) = (Vec::new(), Vec::new());
        for (row, vector) in sums.into_iter().filter_map(|(row, sum)| Some((row, sum.vector()?))) {
            rows.push(row as u32);
            axes.extend(vector);
        }
        let rows = UInt32Array::from(rows);
        let mut columns = Vec::new();
        for (name, values) in &self.columns {
            columns.push((&name[..], take(values, &rows, None)?));
        }
        columns.push(("year", Arc::new(Int64Array::from_value(year, rows.len()))));
        columns.push(("embedding", vectors(axes, 64, None)));
        let batch = RecordBatch::try_from_iter(columns)?;
        let batches = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
        // Any sentinels were made null when the file was read.
        let options = &Options::given([("nodata".to_owned(), Value::Null)].into_iter());
        let to = Destination { transaction: to.transaction, options, ..*to };
        Ok(import_batches(batches, None, to)?.imported)
    }
}

/// A row of the file, and the cell that it is in.
type Probe = (usize, [i64; 2]);

/// The windows that hold the cells of some points, each with those points.
fn probes<'a>(layer: &'a Layer, points: &Points, rows: &[usize]) -> Vec<(Job<'a>, Vec<Probe>)> {
    let level = &layer.raster.level;
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for &row in rows {
        let at = points.sites[row].and_then(|site| layer.raster.projection.position(site));
        let Some(cell) = at.map(|at| layer.grid.position(at).map(|at| at.floor() as i64)) else {
            continue;
        };
        let pixels = [0, 1].map(|axis| layer.pixels(axis, cell[axis], &(0..level.size[axis])));
        level
            .windows_over(pixels)
            .for_each(|window| found.entry(window).or_default().push((row, cell)));
    }
    found
        .into_iter()
        .map(|(window, all)| (Job { layer, window: level.window(window), rivals: &[] }, all))
        .collect()
}

/// What one window holds of each probe's cell, by the probe's row.
fn sums_at(
    Job { layer, window, .. }: &Job,
    probes: &[Probe],
    block: &Block,
) -> Result<(Vec<(usize, Sum)>, Tally)> {
    let mut found = Vec::new();
    let mut tally = Tally::default();
    for &(row, cell) in probes {
        found.push((row, Sum::of_cell(layer, window, block, cell, &mut tally)?));
    }
    Ok((found, tally))
}

pub(super) fn fetch(
    request: &Request,
    path: &str,
    years: Option<RangeInclusive<i64>>,
    to: &mut Destination,
) -> Result<Imported> {
    let points = Points::read(path, years.is_none(), to)?;
    let context = request.context;
    let own = points.years.as_ref().map(|years| {
        context.note("each point is read in its own year; YEARS names others");
        BTreeSet::from_iter(years.iter().filter(|year| year.is_finite()).map(|&year| year as i64))
    });
    let (index, years) =
        Index::open(request, years.map(Vec::from_iter).or(own.map(Vec::from_iter)))?;
    let (entries, rows): (Vec<_>, Vec<_>) =
        points.by_file(&index, &years, request.reach()).into_iter().unzip();
    let wanted = points.sites.len() * if points.years.is_some() { 1 } else { years.len() };
    let rasters = request.open(&index, &entries, wanted as f64 - 1.0)?;
    let layers =
        rasters.iter().zip(&entries).map(|(raster, e)| request.layer(raster, e.year, Keep::All));
    let layers = layers.collect::<Result<Vec<_>>>()?;
    let all = layers.iter().zip(&rows).flat_map(|(layer, rows)| probes(layer, &points, rows));
    let (jobs, probes): (Vec<_>, Vec<_>) = all.unzip();
    if jobs.is_empty() {
        return Err(Error::invalid(format!("no file covers any point of {path}")).help(
            "AlphaEarth covers land and shallow water; check that lon and lat are not swapped",
        ));
    }
    request.announce(wanted, &jobs)?;

    let pieces = Vec::from_iter(jobs.iter().map(Job::piece));
    let mut imported = 0;
    let mut faults = Tally::default();
    for year in years {
        let first = jobs.partition_point(|job| job.layer.year < Some(year));
        let pieces = &pieces[first..jobs.partition_point(|job| job.layer.year <= Some(year))];
        let bytes = stored_bytes(pieces);
        context.begin(&format!("Reading AlphaEarth for {year}"), bytes);
        let mut sums = BTreeMap::<usize, Sum>::new();
        visit(
            pieces,
            context,
            |index, block| sums_at(&jobs[first + index], &probes[first + index], block),
            |_, (found, tally)| {
                found.into_iter().for_each(|(row, sum)| sums.entry(row).or_default().merge(sum));
                faults.add(tally);
                Ok(())
            },
        )?;
        imported += points.store(year, sums, to)?;
        let mut hasher = DefaultHasher::new();
        points.sites.iter().for_each(|site| site.map(Point::key).hash(&mut hasher));
        (year, request.resolution.to_bits()).hash(&mut hasher);
        if to.transaction.append(to.table)?.record_source(hasher.finish()) {
            note_repeat(&format_args!("{path} in {year}"), to.table, context);
        }
    }
    faults.report(context);
    if imported < wanted {
        let rows = counted(wanted - imported, "row");
        context
            .note(format!("skipped {rows} with no coordinates or year, or where there is no data"));
    }
    Ok(Imported { imported, skipped: wanted - imported + points.skipped })
}
