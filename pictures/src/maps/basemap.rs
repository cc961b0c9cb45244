//! What tells a reader where a map is: borders, towns, and axes of degrees.

use landql_core::Result;
use landql_geo::places::{BorderKind, borders, largest_towns, whereabouts};
use landql_geo::{Area, Point, Rect};
use plotters::style::{Color, WHITE};

use super::marks::SiteMarks;
use super::viewport::Viewport;
use crate::canvas::{Axis, Canvas, FAINT, Frame, GridLines, INK, LabelStyle, Pixel, tick_label};

/// A view that is fewer degrees tall than this is also located in words.
const SMALL_LAT_SPAN: f64 = 0.5;

/// A vertex within this many pixels of the last is left out.
const MIN_VERTEX_GAP: i32 = 3;

/// How many of the largest towns in view are tried for a label.
const CANDIDATE_TOWNS: usize = 80;

/// A map has at most one town for this many pixels of its width.
const PIXELS_PER_TOWN: usize = 90;

/// Two towns must be further apart than one of these.
const TOWN_GAP_X: f64 = 180.0;
const TOWN_GAP_Y: f64 = 80.0;

/// The room that a town's label needs beyond its text, and from the top and bottom of the map.
const LABEL_PADDING: i32 = 14;

const PIXELS_PER_TICK: usize = 140;

/// A town's name, and its position in pixels from the map's top left corner.
struct TownLabel {
    name: &'static str,
    x: f64,
    y: f64,
}

/// Draws borders, any held-out area, the names of some towns, and axes, over a map's frame.
pub(crate) fn draw_basemap(
    canvas: &mut Canvas,
    marks: &SiteMarks,
    frame: Frame,
    hold_out: Option<&Area>,
) -> Result<()> {
    let viewport = &marks.viewport;
    canvas.clipped(frame, |canvas| {
        draw_borders(canvas, viewport, frame)?;
        if let Some(area) = hold_out {
            draw_hold_out(canvas, viewport, frame, area)?;
        }
        draw_towns(canvas, marks, frame)
    })?;
    canvas.rectangle(frame, FAINT.stroke_width(2))?;

    // Labels that are stacked need less room than ones side by side.
    let max_ticks = |length: i32| (length as usize / PIXELS_PER_TICK).max(3);
    let lon_axis = Axis::new(&viewport.lons, "")
        .with_max_ticks(max_ticks(viewport.width))
        .with_format(lon_label);
    let lat_axis = Axis::new(&viewport.lats, "")
        .with_max_ticks(max_ticks(3 * viewport.height / 2))
        .with_format(lat_label);
    canvas.axes(frame, lon_axis, lat_axis, GridLines::Hidden)
}

fn draw_borders(canvas: &mut Canvas, viewport: &Viewport, frame: Frame) -> Result<()> {
    let Viewport { lons, lats, .. } = viewport;
    let view = Rect { west: lons.start, south: lats.start, east: lons.end, north: lats.end };
    for border in borders(view, viewport.degrees_per_pixel()) {
        let (opacity, width) = match border.kind {
            BorderKind::Country => (0.5, 2),
            BorderKind::Coast | BorderKind::State => (0.4, 1),
            BorderKind::County => (0.18, 1),
        };
        // Their longitudes are in the view's own range already.
        canvas.line(project_line(viewport, frame, &border.line, 0.0), INK.mix(opacity), width)?;
    }
    Ok(())
}

/// A dashed line on a white one, which shows against any colour.
fn draw_hold_out(
    canvas: &mut Canvas,
    viewport: &Viewport,
    frame: Frame,
    area: &Area,
) -> Result<()> {
    for ring in area.rings() {
        // One shift for the whole ring keeps it in one piece.
        let lon_shift = ring.first().map_or(0.0, |first| viewport.lon_shift(first.lon));
        let path = project_line(viewport, frame, &ring, lon_shift);
        canvas.group(r#"class="held-out" stroke-linejoin="round""#, |canvas| {
            canvas.line(path.clone(), WHITE, 8)?;
            canvas.group(r#"stroke-dasharray="14 8""#, |canvas| canvas.line(path, INK, 4))
        })?;
    }
    Ok(())
}

/// A line's vertices on the canvas, thinned.
fn project_line(viewport: &Viewport, frame: Frame, line: &[Point], lon_shift: f64) -> Vec<Pixel> {
    let project = |&vertex: &Point| {
        // In a close view, a far vertex could overflow.
        let position = viewport.project_shifted(vertex, lon_shift);
        let [x, y] = position.map(|pixels| pixels.clamp(-1e6, 1e6).round() as i32);
        (frame.x + x, frame.y + y)
    };
    let mut path: Vec<Pixel> = line.iter().map(project).collect();

    // The last vertex closes a ring or meets another line, so it must outlast the thinning.
    let last = path.last().copied();
    path.dedup_by(|next, kept| (next.0 - kept.0).abs() + (next.1 - kept.1).abs() < MIN_VERTEX_GAP);
    path.extend(last);
    path
}

fn draw_towns(canvas: &mut Canvas, marks: &SiteMarks, frame: Frame) -> Result<()> {
    let is_narrow = frame.width < 900;
    let style = LabelStyle::PLAIN.sized(if is_narrow { 17 } else { 20 });
    let labels = place_town_labels(marks, style);
    let position = |label: &TownLabel| (frame.x + label.x as i32, frame.y + label.y as i32);

    for label in &labels {
        canvas.circle(position(label), 5, WHITE.filled())?;
        canvas.circle(position(label), 3, INK.filled())?;
    }
    canvas.with_halo(|canvas| {
        for label in &labels {
            let (x, y) = position(label);
            canvas.text(label.name, (x + 10, y), style)?;
        }
        Ok(())
    })
}

/// The largest towns whose names fit in the map, stand apart, and hide no dot.
fn place_town_labels(marks: &SiteMarks, style: LabelStyle) -> Vec<TownLabel> {
    let viewport = &marks.viewport;
    let allowed_ys = f64::from(LABEL_PADDING)..f64::from(viewport.height - LABEL_PADDING);
    let towns = largest_towns(|point| viewport.index_of(point).is_some());

    let mut labels: Vec<TownLabel> = Vec::new();
    for town in towns.into_iter().take(CANDIDATE_TOWNS) {
        let [x, y] = viewport.project(town.point);
        let width = style.width(town.name) + LABEL_PADDING;

        let fits = x + f64::from(width) < f64::from(viewport.width) && allowed_ys.contains(&y);
        let stands_apart = labels
            .iter()
            .all(|other| (other.x - x).abs() > TOWN_GAP_X || (other.y - y).abs() > TOWN_GAP_Y);
        let label = Frame { x: x as i32 - 6, y: y as i32 - 10, width: width + 6, height: 20 };
        if fits && stands_apart && !marks.has_dot_in(label) {
            labels.push(TownLabel { name: town.name, x, y });
        }
    }

    labels.truncate(viewport.width as usize / PIXELS_PER_TOWN);
    labels
}

/// Rings a point, and says whether it is in view.
pub(super) fn draw_ring(
    canvas: &mut Canvas,
    viewport: &Viewport,
    frame: Frame,
    point: Point,
) -> Result<bool> {
    const RADIUS: i32 = 20;

    let [x, y] = viewport.project(point).map(|pixels| pixels as i32);
    if viewport.index(x, y).is_none() {
        return Ok(false);
    }

    let centre = (frame.x + x, frame.y + y);
    canvas.circle(centre, RADIUS, WHITE.stroke_width(7))?;
    canvas.circle(centre, RADIUS, INK.stroke_width(3))?;
    Ok(true)
}

/// Where a small view is, in words.
pub(super) fn describe_centre(viewport: &Viewport) -> Option<String> {
    let Point { lon, lat } = viewport.centre();
    let centre = Point { lon: Point::wrap(lon), lat };
    let is_small = viewport.lat_span() < SMALL_LAT_SPAN;
    is_small.then(|| format!("The middle of the map is {}.", whereabouts(centre)))
}

fn lon_label(lon: f64) -> String {
    let lon = Point::wrap(lon);
    degrees_label(lon.abs(), if lon > 0.0 { "E" } else { "W" })
}

fn lat_label(lat: f64) -> String {
    // A view's margin may reach past a pole.
    if lat.abs() > 90.0 {
        return String::new();
    }
    degrees_label(lat.abs(), if lat > 0.0 { "N" } else { "S" })
}

/// 0 and 180 degrees are in neither hemisphere.
fn degrees_label(degrees: f64, hemisphere: &str) -> String {
    if degrees < 1e-9 || degrees == 180.0 {
        format!("{degrees:.0}°")
    } else {
        format!("{}°{hemisphere}", tick_label(degrees))
    }
}
