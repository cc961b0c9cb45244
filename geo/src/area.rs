//! The areas of `WITHIN`. Each includes its edge.

use geo::{BoundingRect, Coord, CoordsIter, Geometry, Intersects, LineString, Polygon};
use landql_core::{Error, Result};

use super::{Point, Rect, parse_shape};

#[derive(Debug, Clone, PartialEq)]
pub enum Area {
    /// One rectangle, or two where a box crosses 180 degrees.
    Box(Vec<Rect>),
    Circle {
        centre: Point,
        km: f64,
    },
    /// With edges straight in longitude and latitude, and longitudes that may run past 180.
    Polygons(Vec<(Polygon, geo::Rect)>),
}

/// How much of a rectangle an area takes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cover {
    None,
    Some,
    All,
}

const TURNS: [f64; 3] = [0.0, 360.0, -360.0];

impl Area {
    /// A box that runs east from `west`, across 180 degrees if `east` is the smaller.
    pub fn rectangle([west, south, east, north]: [f64; 4]) -> Result<Self> {
        let order = |error: Error| error.help("the order is BOX(west, south, east, north)");
        let from = Point::new(west, south).map_err(order)?.lon;
        let to = Point::new(east, north).map_err(order)?.lon;
        if south > north {
            return Err(order(Error::invalid(format!(
                "the box's south, {south}, is above its north, {north}"
            ))));
        }
        let rect = |west, east| Rect { west, south, east, north };
        Ok(Self::Box(match () {
            () if east - west >= 360.0 => vec![rect(-180.0, 180.0)],
            () if from > to => vec![rect(from, 180.0), rect(-180.0, to)],
            () => vec![rect(from, to)],
        }))
    }

    /// The polygons in some WKT or GeoJSON.
    pub fn polygons(text: &str) -> Result<Self> {
        Self::of_shape(parse_shape(text)?)
    }

    /// The polygons in a shape in degrees.
    pub fn of_shape(shape: Geometry) -> Result<Self> {
        let mut shapes = vec![shape];
        let mut polygons = Vec::new();
        while let Some(shape) = shapes.pop() {
            match shape {
                Geometry::Polygon(polygon) => polygons.push(polygon),
                Geometry::MultiPolygon(many) => polygons.extend(many),
                Geometry::GeometryCollection(many) => shapes.extend(many),
                _ => {}
            }
        }
        polygons
            .iter()
            .flat_map(Polygon::coords_iter)
            .try_for_each(|at| Point::new(at.x, at.y).map(drop))?;
        let bounded = Vec::from_iter(polygons.iter().filter_map(with_bounds));
        if bounded.is_empty() {
            Err(Error::invalid("there is no polygon in it"))
        } else {
            Ok(Self::Polygons(bounded))
        }
    }

    pub fn contains(&self, point: Point) -> bool {
        let pole = point.lat.abs() == 90.0;
        match self {
            Self::Box(rects) => rects.iter().any(|rect| {
                let along = |lon| (rect.west..=rect.east).contains(&lon);
                (rect.south..=rect.north).contains(&point.lat)
                    && (pole || TURNS.iter().any(|turn| along(point.lon + turn)))
            }),
            Self::Circle { centre, km } => centre.km_to(point) <= *km + 1e-9,
            Self::Polygons(polygons) => polygons.iter().any(|(polygon, bounds)| {
                let mut turned =
                    TURNS.iter().map(|turn| Coord { x: point.lon + turn, y: point.lat });
                (pole && (bounds.min().y..=bounds.max().y).contains(&point.lat))
                    || turned.any(|at| bounds.intersects(&at) && polygon.intersects(&at))
            }),
        }
    }

    pub fn covers(&self, rect: Rect) -> Cover {
        // A pole and 180 degrees each have several spellings, so rows there are tested one by one.
        let seam =
            rect.south <= -90.0 || rect.north >= 90.0 || rect.west <= -180.0 || rect.east >= 180.0;
        let least = if seam { Cover::Some } else { Cover::None };
        match self {
            Self::Box(rects) => rects.iter().fold(least, |cover, own| {
                let all = own.west <= rect.west
                    && rect.east <= own.east
                    && own.south <= rect.south
                    && rect.north <= own.north;
                let some = own.west <= rect.east
                    && rect.west <= own.east
                    && own.south <= rect.north
                    && rect.south <= own.north;
                cover.max(
                    [Cover::None, Cover::Some, Cover::All][usize::from(all) + usize::from(some)],
                )
            }),
            Self::Circle { centre, km } if rect.least_km(*centre) > *km => Cover::None,
            Self::Circle { centre, km } if rect.most_km(*centre) <= *km => Cover::All,
            Self::Circle { .. } => Cover::Some,
            Self::Polygons(polygons) => {
                let turned = TURNS.map(|turn| {
                    geo::Rect::new((rect.west + turn, rect.south), (rect.east + turn, rect.north))
                });
                let pairs = polygons.iter().flat_map(|(polygon, bounds)| {
                    turned
                        .iter()
                        .filter(|rect| bounds.intersects(*rect))
                        .map(move |rect| (polygon, rect))
                });
                pairs.map(|(polygon, rect)| polygon_covers(polygon, rect)).fold(least, Cover::max)
            }
        }
    }

    /// Its edges, each of which ends where it starts.
    pub fn rings(&self) -> Vec<Vec<Point>> {
        match self {
            Self::Box(rects) => {
                let Rect { west, south, north, .. } = rects[0];
                let east = rects[rects.len() - 1].east;
                let east = if east < west { east + 360.0 } else { east };
                let corners =
                    [(west, south), (east, south), (east, north), (west, north), (west, south)];
                vec![corners.map(|(lon, lat)| Point { lon, lat }).into()]
            }
            Self::Circle { centre, km } => {
                let toward = |step: i32| centre.moved(f64::from(3 * step).to_radians(), *km);
                vec![(0..=120).map(toward).collect()]
            }
            Self::Polygons(pieces) => {
                let rings = pieces
                    .iter()
                    .flat_map(|(piece, _)| [piece.exterior()].into_iter().chain(piece.interiors()));
                let point = |at: &Coord| Point { lon: at.x, lat: at.y };
                rings.map(|ring| ring.coords().map(point).collect()).collect()
            }
        }
    }
}

/// A polygon [`unwound`], and the rectangle round it, unless it has too few corners.
fn with_bounds(polygon: &Polygon) -> Option<(Polygon, geo::Rect)> {
    if polygon.exterior().0.len() <= 3 {
        return None;
    }
    let outer = unwound(polygon.exterior(), None);
    let bounds = outer.bounding_rect()?;
    let holes = polygon.interiors().iter().map(|hole| unwound(hole, Some(bounds.center().x)));
    Some((Polygon::new(outer, holes.collect()), bounds))
}

fn polygon_covers(polygon: &Polygon, rect: &geo::Rect) -> Cover {
    let mut edges =
        polygon.interiors().iter().chain([polygon.exterior()]).flat_map(LineString::lines);
    match () {
        () if edges.any(|edge| edge.bounding_rect().intersects(rect)) => Cover::Some,
        () if polygon.intersects(&rect.min()) => Cover::All,
        () => Cover::None,
    }
}

/// A ring whose longitudes run on past 180 instead of jumping, as near to `near` as it can be.
/// One that goes right round the globe is closed through the nearer pole.
fn unwound(ring: &LineString, near: Option<f64>) -> LineString {
    let (mut points, mut turn) = (Vec::with_capacity(ring.0.len()), 0.0);
    for (index, at) in ring.0.iter().enumerate() {
        let from = ring.0[index.saturating_sub(1)].x;
        let step = at.x - from;
        // An edge that ends on 180 degrees is meant as it is written, unless that is nearly a full
        // turn.
        let longest = if from.abs() == 180.0 || at.x.abs() == 180.0 { 270.0 } else { 180.0 };
        if step.abs() > longest && step.abs() < 360.0 {
            turn -= 360.0_f64.copysign(step);
        }
        points.push(Coord { x: at.x + turn, y: at.y });
    }
    if let (Some(&first), Some(&last), true) = (points.first(), points.last(), turn != 0.0) {
        let y = 90.0_f64.copysign(points.iter().map(|at| at.y).sum());
        points.extend([Coord { y, ..last }, Coord { y, ..first }, first]);
    }
    let shift = near
        .zip(points.first())
        .map_or(0.0, |(near, first)| ((near - first.x) / 360.0).round() * 360.0);
    points.into_iter().map(|at| Coord { x: at.x + shift, ..at }).collect()
}
