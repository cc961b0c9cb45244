//! The lines that outlines and base maps are made of, which `tools/make_outlines.py` writes.
//!
//! An arc is a stretch of border between two junctions. It is stored once for both sides, so
//! neighbours fit together exactly, and a map draws no border twice.

use std::sync::LazyLock;

use super::text::decompress;
use crate::{Point, Rect};

/// Vertices are stored as whole steps of this size.
const STEPS_PER_DEGREE: f64 = 1000.0;

/// Those of the US come first. Most start where the one before ends.
pub(super) static ARCS: LazyLock<Vec<Arc>> =
    LazyLock::new(|| parse(&decompress(include_bytes!("../arcs.tsv.zst"))));

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BorderKind {
    /// The sea's, with its bays and estuaries.
    Coast,
    /// A land border, or the US shore of the Great Lakes.
    Country,
    State,
    County,
}

pub(super) struct Arc {
    pub kind: BorderKind,
    /// Whether it is the Census Bureau's. The rest are Natural Earth's, and far coarser.
    pub is_us: bool,
    pub vertices: Vec<Point>,
    pub bounds: Rect,
}

fn parse(text: &str) -> Vec<Arc> {
    let mut arcs = Vec::new();
    let mut is_us = true;
    let mut position = [0, 0];
    for line in text.lines() {
        let Some((kind, steps)) = line.split_once('\t') else {
            // The line `world` ends the US.
            is_us = false;
            continue;
        };

        let mut steps = steps.split(' ').map(|step| step.parse::<i32>().expect("a whole number"));
        let mut vertices = Vec::new();
        while let Some((east, north)) = steps.next().zip(steps.next()) {
            position = [position[0] + east, position[1] + north];
            let [lon, lat] = position.map(|steps| f64::from(steps) / STEPS_PER_DEGREE);
            vertices.push(Point { lon, lat });
        }

        let kind = match kind {
            "coast" => BorderKind::Coast,
            "country" => BorderKind::Country,
            "state" => BorderKind::State,
            _ => BorderKind::County,
        };
        arcs.push(Arc { kind, is_us, bounds: Rect::round(&vertices), vertices });
    }
    arcs
}

/// The arcs of a ring as an outline writes it, each with whether it is walked backwards.
pub(super) fn ring_arcs(ring: &str) -> impl Iterator<Item = (&'static Arc, bool)> {
    ring.split(' ').map(|number| {
        let number: isize = number.parse().expect("an arc's number");
        (&ARCS[number.unsigned_abs() - 1], number < 0)
    })
}

/// The polygons of an outline, from its field of them.
pub(super) fn polygons(field: &str) -> geo::MultiPolygon {
    let polygon = |rings: &str| {
        let mut rings = rings.split(',').map(ring);
        geo::Polygon::new(rings.next().expect("it has an outer ring"), rings.collect())
    };
    field.split(';').map(polygon).collect()
}

fn ring(numbers: &str) -> geo::LineString {
    let mut vertices = Vec::new();
    for (arc, is_backwards) in ring_arcs(numbers) {
        // Each arc starts with the last one's end.
        vertices.pop();
        let start = vertices.len();
        vertices.extend(arc.vertices.iter().map(|vertex| (vertex.lon, vertex.lat)));
        if is_backwards {
            vertices[start..].reverse();
        }
    }
    vertices.into()
}
