//! Tells the user what a spatial join has dropped or doubled: the labels that found no pixel, with
//! the likely reason, and the pixels that have several labels.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use landql_core::words::counted;
use landql_core::{Context, Result, locked};
use landql_geo::join::Reach;
use landql_geo::{Point, Rect, distinct_years};

use super::{Kept, Matching, SpatialJoin};
use crate::exec::{Scan, TableProvider};

/// What has become of the labels so far. The threads share it.
pub(super) struct Tally {
    /// Whether each label has a pixel by its place alone.
    is_placed: Vec<AtomicBool>,
    /// Whether it has one that meets the conditions too.
    is_matched: Vec<AtomicBool>,
    shared_pixels: AtomicUsize,
    /// Of the pixels that have matched.
    years: Mutex<BTreeSet<i64>>,
}

impl Tally {
    pub fn new(labels: usize) -> Self {
        let flags = || (0..labels).map(|_| AtomicBool::new(false)).collect();
        Self {
            is_placed: flags(),
            is_matched: flags(),
            shared_pixels: 0.into(),
            years: Mutex::default(),
        }
    }

    pub fn add_placed(&self, pairs: &[(u32, u32)]) {
        mark(&self.is_placed, pairs);
    }

    pub fn add_matched(&self, pairs: &[(u32, u32)], pixel_years: &[f64]) {
        mark(&self.is_matched, pairs);
        let shared = pairs.chunk_by(|a, b| a.0 == b.0).filter(|of_pixel| of_pixel.len() > 1);
        self.shared_pixels.fetch_add(shared.count(), Relaxed);

        let years: Vec<f64> = pairs.iter().map(|&(pixel, _)| pixel_years[pixel as usize]).collect();
        locked(&self.years).extend(distinct_years(&years));
    }

    pub fn unmatched(&self) -> Vec<u32> {
        let labels = (0..).zip(&self.is_matched);
        labels.filter(|(_, flag)| !flag.load(Relaxed)).map(|(label, _)| label).collect()
    }

    pub fn report(&self, join: &SpatialJoin, centres: &[Point], context: &Context) -> Result<()> {
        let pixels = &join.pixels.name;
        let labels = &join.labels.name;
        let extent = raster_extent(join)?;
        let noun = match join.matching {
            Matching::Within { sample: Some(_), .. } => "label",
            Matching::Within { .. } => "polygon",
            Matching::Nearest(_) => "plot",
        };

        let mut nowhere = 0;
        let mut by_conditions = 0;
        let mut outside = 0;
        let mut others = 0;
        for label in self.unmatched() {
            let centre = centres[label as usize];
            if (centre.lon + centre.lat).is_nan() {
                nowhere += 1;
            } else if self.is_placed[label as usize].load(Relaxed) {
                by_conditions += 1;
            } else if extent.is_some_and(|extent| !extent.meets(Rect::at(centre))) {
                outside += 1;
            } else {
                others += 1;
            }
        }

        let note = |count: usize, reason: &str| {
            if count > 0 {
                let have = if count == 1 { "has" } else { "have" };
                let count = counted(count, noun);
                context.note(format!("{count} of {labels} {have} no pixel, being {reason}"));
            }
        };
        note(nowhere, "without a place");
        note(outside, &format!("outside {pixels}"));
        note(others, &reason_within_extent(join));
        // A condition that the user wrote needs no explaining.
        if join.same_year.is_some() && join.conditions.is_empty() {
            note(by_conditions, "of another year; ANY YEAR after the join's test takes those too");
        }

        let years = locked(&self.years).len();
        if join.is_undated && years > 1 {
            context.note(format!(
                "{labels} has no column year, so its {noun}s go with the pixels of all {years} years; \
                if they are of one, pick it with WHERE year = ..."
            ));
        }

        let shared = self.shared_pixels.load(Relaxed);
        if shared > 0 {
            let shared = counted(shared, if years > 1 { "yearly pixel" } else { "pixel" });
            context.note(format!(
                "{noun}s of {labels} share {shared} of {pixels}, with a row for each {noun}"
            ));
        }
        Ok(())
    }
}

fn mark(flags: &[AtomicBool], pairs: &[(u32, u32)]) {
    for &(_, label) in pairs {
        // Only reading a flag that is set spares the other threads' caches.
        let flag = &flags[label as usize];
        if !flag.load(Relaxed) {
            flag.store(true, Relaxed);
        }
    }
}

/// The rectangle round the table that the pixels come from, if that is known.
fn raster_extent(SpatialJoin { pixels, .. }: &SpatialJoin) -> Result<Option<Rect>> {
    let lon = pixels.place[0].columns().next().expect("a place is a column");
    match &pixels.plan.fields[lon].site_table {
        Some(table) => Scan::of(table.clone()).extent(),
        None => Ok(None),
    }
}

/// Why a label that lies among the pixels may have none of them.
fn reason_within_extent(join: &SpatialJoin) -> String {
    let is_whole = join.pixels.plan.whole_provider().is_some();
    let gap = if is_whole { "where there is no data" } else { "where the query has no pixels" };
    match join.matching {
        Matching::Within { sample: Some(_), .. } => {
            format!("too small to hold a pixel's centre, covered by others, or {gap}")
        }
        Matching::Within { buffer_metres, .. } => {
            let when = if buffer_metres < 0.0 { " once the buffer is taken off" } else { "" };
            let reason = format!("too small to hold a pixel's centre{when}, or {gap}");
            if join.kept == Kept::Labels {
                return reason;
            }
            format!("{reason}; FROM {} LEFT JOIN {} lists them", join.labels.name, join.pixels.name)
        }
        Matching::Nearest(Reach::OwnPixel(_)) => gap.into(),
        Matching::Nearest(Reach::Metres(_)) => "too far from any".into(),
    }
}
