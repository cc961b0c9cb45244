//! A table's sites. The nearest are found from its block statistics, without a scan.

use std::collections::{BTreeSet, BinaryHeap};

use landql_core::value::numbers;
use landql_core::variables::is_identifier;
use landql_core::words::excerpt;
use landql_core::{Result, Value};
use landql_geo::{Nearest, Rect, Site, SiteIndex, Sites, distinct_years};
use landql_storage::{Column, RowList, Table, Zone};

/// A table's sites; `None` if it has no coordinates.
pub fn table_sites(table: &Table) -> Option<Sites<'_>> {
    let info = table.info();
    let lon = info.column("lon")?;
    let lat = info.column("lat")?;
    Some(Sites::new(TableSites { table, lon, lat, year: info.column("year") }))
}

struct TableSites<'a> {
    table: &'a Table,
    lon: &'a Column,
    lat: &'a Column,
    year: Option<&'a Column>,
}

impl TableSites<'_> {
    /// Whether a zone may have rows of the year that is wanted, if one is.
    fn may_have_year(&self, zone: Zone, wanted: Option<i64>) -> Result<bool> {
        let Some(wanted) = wanted else { return Ok(true) };
        let Some(year) = self.year else { return Ok(false) };
        Ok(self.table.bounds(year, zone)?.range().contains(&(wanted as f64)))
    }

    /// Offers the search every row of a zone that is one block.
    fn offer_block(&self, zone: Zone, search: &mut Nearest) -> Result<()> {
        let Some(block) = self.table.blocks(zone).next() else { return Ok(()) };
        let years = match self.year {
            Some(year) if search.year.is_some() => self.table.numbers(year, zone)?,
            _ => Default::default(),
        };

        let lons = self.table.numbers(self.lon, zone)?;
        let lats = self.table.numbers(self.lat, zone)?;
        search.consider(|row| block.position(row), &lons, &lats, &years);
        Ok(())
    }

    fn years_of(&self, rows: &RowList) -> Result<Vec<f64>> {
        match self.year {
            Some(year) => Ok(numbers(&self.table.read(year, rows)?)),
            None => Ok(vec![f64::NAN; rows.count()]),
        }
    }
}

impl SiteIndex for TableSites<'_> {
    /// A best-first walk down the zones. They are visited nearest first by a flat measure, so that
    /// the search's window soon shrinks and most of them never need trigonometry.
    fn nearest(&self, mut search: Nearest) -> Result<Vec<Site>> {
        let Self { table, lon, lat, .. } = *self;
        let mut seen: Vec<(Zone, Rect)> = Vec::with_capacity(256);
        // An entry has a zone's gap in its high half, and its index in `seen` in the low.
        let mut queue: BinaryHeap<u64> = BinaryHeap::with_capacity(256);
        let index_of = |entry: u64| entry as u32 as usize;

        let mut children = Vec::new();
        for zone in table.zones() {
            let lons = table.bounds(lon, zone)?;
            let lats = table.bounds(lat, zone)?;
            children.push((zone, Rect::of(lons.range(), lats.range())));
        }
        loop {
            for (zone, rect) in children.drain(..) {
                let Some(rect) = rect.filter(|rect| search.may_reach(rect)) else { continue };
                // The bits of a gap sort as it does. Among equals, the latest and so the smallest
                // comes first.
                let gap = search.flat_gap(&rect) as f32;
                queue.push(u64::from(!gap.to_bits()) << 32 | seen.len() as u64);
                seen.push((zone, rect));
            }

            let Some(next) = queue.pop() else { return Ok(search.finish()) };
            let (zone, rect) = seen[index_of(next)];
            if !search.may_reach(&rect) {
                // One pass drops all that the window has shrunk away from.
                queue.retain(|&entry| search.may_reach(&seen[index_of(entry)].1));
                continue;
            }
            if !self.may_have_year(zone, search.year)? {
                continue;
            }
            // The true distance is dearer than the window, so it is the last test.
            if search.flat_gap(&rect) > 0.0 && rect.min_km(search.to) > search.reach_km() {
                continue;
            }

            if zone.is_block() {
                self.offer_block(zone, &mut search)?;
            } else {
                let bounds =
                    table.split_bounds(lon, zone)?.iter().zip(table.split_bounds(lat, zone)?);
                let rects = bounds.map(|(lons, lats)| Rect::of(lons.range(), lats.range()));
                children.extend(table.split(zone).zip(rects));
            }
        }
    }

    fn years(&self, positions: &[usize]) -> Result<Vec<f64>> {
        self.years_of(&RowList::at(positions.iter().copied()))
    }

    fn all_years(&self) -> Result<BTreeSet<i64>> {
        let mut years = BTreeSet::new();
        for blocks in self.table.all().blocks().chunks(32) {
            years.extend(distinct_years(&self.years_of(&RowList::of(blocks))?));
        }
        Ok(years)
    }

    fn identifier(&self, position: usize) -> Result<String> {
        identifier(self.table, position)
    }
}

/// How a note names a row before its coordinates: `geoid 50027 at `. It is empty if the row has no
/// identifier.
pub fn identifier(table: &Table, position: usize) -> Result<String> {
    let Some(column) = table.info().columns.iter().find(|column| is_identifier(&column.name))
    else {
        return Ok(String::new());
    };
    Ok(match Value::of(&table.read(column, &RowList::at([position]))?, 0) {
        Value::Null => String::new(),
        value => format!("{} {} at ", column.name, excerpt(&value.to_string(), 40)),
    })
}
