//! A map's view, and which row each of its pixels shows.
//!
//! A pixel shows the nearest site within reach, so a grid is seamless and uneven areas fill their
//! ground. Colouring, hovering and brushing then cost the same however many rows there are.

use std::ops::Range;

use landql_core::{Error, Result};
use landql_geo::places::{largest_towns, state_borders, whereabouts};
use landql_geo::{Area, Point};
use landql_learn::stats::quantile;
use plotters::style::{Color, RGBColor, WHITE};

use super::scale::opaque;
use super::sheet::{Axis, FAINT, Frame, INK, Lettering, Sheet, plain};

const NO_ROW: u32 = u32::MAX;

/// Fewer sites than this are dots, unless they are on a grid.
const FEW_SITES: usize = 1000;

const BACKGROUND: RGBColor = RGBColor(244, 245, 246);

pub(super) struct Ground {
    /// East of 180 degrees, longitudes go on rising.
    lons: Range<f64>,
    lats: Range<f64>,
    pub width: i32,
    pub height: i32,
    row_at: Vec<u32>,
    /// The pixel that each row is in, if it has coordinates.
    pixels: Vec<Option<usize>>,
    /// Whether the sites are drawn as dots.
    dotted: bool,
}

/// How far a site's colour may go, in pixels.
#[derive(Clone, Copy)]
enum Reach {
    Round(f64),
    Square([f64; 2]),
}

/// The shortest stretch of longitudes that holds them all.
fn span(mut lons: Vec<f64>) -> Range<f64> {
    lons.sort_unstable_by(f64::total_cmp);
    let (first, last) = (lons[0], lons[lons.len() - 1]);
    let widest = lons.windows(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    match widest.filter(|gap| gap[1] - gap[0] > (first + 360.0 - last).max(60.0)) {
        Some(gap) => gap[1]..gap[0] + 360.0,
        None => first..last,
    }
}

impl Ground {
    /// For rows in the order of their claim to a site, within a frame of at most this size.
    pub fn new(
        points: &[Point],
        order: &[usize],
        [most_width, most_height]: [i32; 2],
    ) -> Result<Self> {
        let is_placed = |point: &Point| point.lon.abs() <= 360.0 && point.lat.abs() <= 90.0;
        let mut seen = ahash::AHashSet::new();
        let sites = Vec::from_iter(
            order
                .iter()
                .copied()
                .filter(|&row| is_placed(&points[row]) && seen.insert(points[row].key())),
        );
        if sites.is_empty() {
            return Err(Error::invalid(
                "no row has coordinates in degrees, so there is nothing to map",
            ));
        }
        let lons = span(sites.iter().map(|&row| Point::wrap(points[row].lon)).collect());
        let (south, north) = sites.iter().fold((90.0, -90.0), |(south, north), &row| {
            (points[row].lat.min(south), points[row].lat.max(north))
        });
        // A degree of longitude is drawn as long as it is in the middle of the view.
        let squeeze = f64::midpoint(south, north).to_radians().cos().max(0.2);
        let (wide, tall) = ((lons.end - lons.start) * squeeze, north - south);
        let size = if wide.max(tall) > 0.0 { wide.max(tall) } else { 1.0 };
        let spare = 2.0 * size * (0.7 / (sites.len() as f64).sqrt()).clamp(0.025, 0.2);
        let (wide, tall) = ((wide + spare).max(0.75 * size), (tall + spare).max(0.4 * size));
        let scale = (f64::from(most_width) / wide).min(f64::from(most_height) / tall);
        let about = |middle: f64, length: f64| middle - length / 2.0..middle + length / 2.0;
        let (width, height) = (((wide * scale) as i32).max(2), ((tall * scale) as i32).max(2));
        let mut this = Self {
            lons: about(f64::midpoint(lons.start, lons.end), wide / squeeze),
            lats: about(f64::midpoint(south, north), tall),
            width,
            height,
            row_at: vec![NO_ROW; (width * height) as usize],
            pixels: Vec::new(),
            dotted: false,
        };
        this.pixels = points
            .iter()
            .map(|point| is_placed(point).then(|| this.pixel(*point)).flatten())
            .collect();
        let shown = Vec::from_iter(sites.into_iter().filter_map(|row| {
            let at = &mut this.row_at[this.pixels[row]?];
            (*at == NO_ROW).then(|| *at = row as u32).map(|()| (row, this.place(points[row])))
        }));
        this.spread(&shown);
        Ok(this)
    }

    /// Pixels from the top left corner.
    fn place(&self, point: Point) -> [f64; 2] {
        let middle = f64::midpoint(self.lons.start, self.lons.end);
        self.unwrapped(Point {
            lon: point.lon + 360.0 * ((middle - point.lon) / 360.0).round(),
            ..point
        })
    }

    fn unwrapped(&self, point: Point) -> [f64; 2] {
        let across = (point.lon - self.lons.start) / (self.lons.end - self.lons.start);
        let down = (self.lats.end - point.lat) / (self.lats.end - self.lats.start);
        [across * f64::from(self.width), down * f64::from(self.height)]
    }

    fn index(&self, x: i32, y: i32) -> Option<usize> {
        ((0..self.width).contains(&x) && (0..self.height).contains(&y))
            .then(|| (y * self.width + x) as usize)
    }

    fn pixel(&self, point: Point) -> Option<usize> {
        let [x, y] = self.place(point).map(|part| part.floor() as i32);
        self.index(x, y)
    }

    /// For each site, how far it is to the nearest other that is beside it, to the nearest above or
    /// below it, and to its fourth nearest.
    fn spacings(&self, sites: &[(usize, [f64; 2])]) -> Vec<[f64; 3]> {
        let far = if sites.len() < FEW_SITES { 240 } else { 64 };
        let mut steps = Vec::from_iter(
            (-far..=far).flat_map(|x: i32| (-far..=far).map(move |y| (x * x + y * y, x, y))),
        );
        steps.sort_unstable();
        let of_site = |(_, at): &(usize, [f64; 2])| {
            let mut found = [f64::NAN; 3];
            let mut count = 0;
            for &(squared, x, y) in &steps[1..] {
                if self
                    .index(at[0] as i32 + x, at[1] as i32 + y)
                    .is_some_and(|pixel| self.row_at[pixel] != NO_ROW)
                {
                    let length = f64::from(squared).sqrt();
                    let side = usize::from(y.abs() > x.abs());
                    found[side] = found[side].min(length);
                    count += 1;
                    found[2] = if count == 4 { length } else { found[2] };
                    if count >= 8 || !found.iter().any(|length| length.is_nan()) {
                        break;
                    }
                }
            }
            found
        };
        sites.iter().map(of_site).collect()
    }

    /// Gives each site the pixels that are nearest to it, as far as it reaches.
    fn spread(&mut self, sites: &[(usize, [f64; 2])]) {
        let spacings = self.spacings(sites);
        let typical = |share, of: &dyn Fn(&[f64; 3]) -> f64| {
            quantile(
                &mut Vec::from_iter(spacings.iter().map(of).filter(|length| !length.is_nan())),
                share,
            )
        };
        let [near, middling, far] =
            [0.2, 0.5, 0.8].map(|share| typical(share, &|all| all[0].min(all[1])));
        let cell = [0, 1]
            .map(|side| typical(0.5, &|all| all[side]))
            .map(|length| if length < 3.0 * middling { length } else { middling });
        let enclosed = spacings.iter().filter(|all| all[2] <= 1.5 * cell[0].max(cell[1])).count();
        let gridded = sites.len() >= 9
            && far - near <= (0.15 * middling).max(1.0)
            && 2 * enclosed >= sites.len();
        self.dotted = !gridded && sites.len() < FEW_SITES;
        let widest = (3.0 * typical(0.5, &|all| all[2])).clamp(6.0, 40.0);
        let mut nearest = vec![f64::INFINITY; self.row_at.len()];
        for (&(row, [x, y]), spacing) in sites.iter().zip(&spacings) {
            let reach = match () {
                () if gridded => Reach::Square(cell.map(|length| (0.55 * length + 0.8).max(2.0))),
                () if self.dotted => Reach::Round(if sites.len() <= 100 { 11.0 } else { 7.0 }),
                () => Reach::Round((0.8 * spacing[2]).min(widest).max(3.0)),
            };
            let (Reach::Square([across, down]) | Reach::Round(across @ down)) = reach;
            for (px, py) in ((y - down) as i32..=(y + down) as i32)
                .flat_map(|py| ((x - across) as i32..=(x + across) as i32).map(move |px| (px, py)))
            {
                let (dx, dy) = (f64::from(px) + 0.5 - x, f64::from(py) + 0.5 - y);
                let within = match reach {
                    Reach::Round(radius) => dx * dx + dy * dy <= radius * radius,
                    Reach::Square(_) => dx.abs() <= across && dy.abs() <= down,
                };
                if let Some(pixel) =
                    self.index(px, py).filter(|&pixel| within && dx * dx + dy * dy < nearest[pixel])
                {
                    (nearest[pixel], self.row_at[pixel]) = (dx * dx + dy * dy, row as u32);
                }
            }
        }
    }

    pub fn frame(&self, x: i32, y: i32) -> Frame {
        Frame { x, y, width: self.width, height: self.height }
    }

    /// Each pixel in the colour of its row. Dots get a dark rim, so that pale ones show.
    pub fn paint(&self, colours: &[RGBColor]) -> Vec<[u8; 4]> {
        let width = self.width as usize;
        let colour = |(pixel, &row): (usize, &u32)| {
            let beside =
                [pixel.wrapping_sub(1), pixel + 1, pixel.wrapping_sub(width), pixel + width];
            match row {
                NO_ROW => opaque(BACKGROUND),
                _ if self.dotted
                    && beside.iter().any(|&other| self.row_at.get(other) != Some(&row)) =>
                {
                    opaque(INK)
                }
                _ => opaque(colours[row as usize]),
            }
        };
        self.row_at.iter().enumerate().map(colour).collect()
    }

    /// For the page: runs of pixels, as a row (or -1) and a length each.
    pub fn runs(&self) -> Vec<i32> {
        self.row_at.chunk_by(u32::eq).flat_map(|run| [run[0] as i32, run.len() as i32]).collect()
    }

    /// For each row, the one that is shown where it lies, or -1.
    pub fn stand_ins(&self) -> Vec<i32> {
        self.pixels
            .iter()
            .map(|pixel| pixel.map_or(-1, |pixel| self.row_at[pixel] as i32))
            .collect()
    }

    /// Where a small view is, in words.
    pub fn whereabouts(&self) -> Option<String> {
        let [lon, lat] =
            [&self.lons, &self.lats].map(|range| f64::midpoint(range.start, range.end));
        (self.lats.end - self.lats.start < 0.5).then(|| {
            format!(
                "The middle of the map is {}.",
                whereabouts(Point { lon: Point::wrap(lon), lat })
            )
        })
    }

    /// A ring's points in a frame, with none beside the one before.
    fn traced(&self, frame: Frame, ring: &[Point]) -> Vec<(i32, i32)> {
        let middle = f64::midpoint(self.lons.start, self.lons.end);
        let turn = ring.first().map_or(0.0, |first| 360.0 * ((middle - first.lon) / 360.0).round());
        let place = |point: &Point| {
            self.unwrapped(Point { lon: point.lon + turn, ..*point })
                .map(|part| part.clamp(-1e6, 1e6).round() as i32)
        };
        let mut points =
            Vec::from_iter(ring.iter().map(place).map(|[x, y]| (frame.x + x, frame.y + y)));
        let last = points.last().copied();
        points.dedup_by(|next, kept| (next.0 - kept.0).abs() + (next.1 - kept.1).abs() < 3);
        points.extend(last);
        points
    }

    /// The largest towns whose names fit in a frame and stand apart, each with its place there.
    fn towns(&self, frame: Frame, lettering: Lettering) -> Vec<(&'static str, (i32, i32))> {
        let mut named: Vec<(&str, [f64; 2])> = Vec::new();
        for town in largest_towns(|point| self.pixel(point).is_some()).into_iter().take(80) {
            let [x, y] = self.place(town.point);
            let fits = x + f64::from(lettering.width(town.name) + 14) < f64::from(self.width)
                && (14.0..f64::from(self.height - 14)).contains(&y);
            let apart =
                named.iter().all(|(_, at)| (at[0] - x).abs() > 180.0 || (at[1] - y).abs() > 80.0);
            let hides_a_dot = || {
                let across = x as i32 - 6..x as i32 + lettering.width(town.name) + 14;
                let mut under = across.flat_map(|x| [-10, 0, 10].map(|down| (x, y as i32 + down)));
                under.any(|(x, y)| self.index(x, y).is_some_and(|at| self.row_at[at] != NO_ROW))
            };
            if fits && apart && !(self.dotted && hides_a_dot()) {
                named.push((town.name, [x, y]));
            }
        }
        let shown = named.into_iter().take(self.width as usize / 90);
        shown.map(|(name, [x, y])| (name, (frame.x + x as i32, frame.y + y as i32))).collect()
    }

    /// Rings a point, and says whether it is in view.
    pub fn ring(&self, sheet: &mut Sheet, frame: Frame, point: Point) -> Result<bool> {
        let [x, y] = self.place(point).map(|pixels| pixels as i32);
        if self.index(x, y).is_none() {
            return Ok(false);
        }
        let at = (frame.x + x, frame.y + y);
        sheet.dot(at, 20, WHITE.stroke_width(7))?;
        sheet.dot(at, 20, INK.stroke_width(3)).map(|()| true)
    }

    /// Axes, state borders, any area that is marked, and the names of some towns.
    pub fn bearings(&self, sheet: &mut Sheet, frame: Frame, marked: Option<&Area>) -> Result<()> {
        let inside = |&(x, y): &(i32, i32)| self.index(x - frame.x, y - frame.y).is_some();
        // The borders are simplified, and would mislead in a close view.
        let is_wide = self.lats.end - self.lats.start > 1.0;
        let borders =
            is_wide.then(state_borders).into_iter().flatten().map(|ring| self.traced(frame, &ring));
        let borders =
            Vec::from_iter(borders.filter(|ring| ring.len() > 4 && ring.iter().any(inside)));
        let lettering = Lettering::PLAIN.sized(if self.width < 900 { 17 } else { 20 });
        let towns = self.towns(frame, lettering);
        sheet.clipped(frame, |sheet| {
            borders.into_iter().try_for_each(|ring| sheet.line(ring, INK.mix(0.3), 1))?;
            for ring in
                marked.iter().flat_map(|area| area.rings()).map(|ring| self.traced(frame, &ring))
            {
                sheet.within("g", r#"class="held-out" stroke-linejoin="round""#, |sheet| {
                    sheet.line(ring.clone(), WHITE, 8)?;
                    sheet
                        .within("g", r#"stroke-dasharray="14 8""#, |sheet| sheet.line(ring, INK, 4))
                })?;
            }
            towns.iter().try_for_each(|town| {
                sheet
                    .dot(town.1, 5, WHITE.filled())
                    .and_then(|()| sheet.dot(town.1, 3, INK.filled()))
            })?;
            sheet.haloed(|sheet| {
                towns
                    .iter()
                    .try_for_each(|(name, (x, y))| sheet.text(name, (x + 10, *y), lettering))
            })
        })?;
        sheet.rectangle(frame, FAINT.stroke_width(2))?;
        let lon: fn(&f64) -> String = |lon| degrees(Point::wrap(*lon), ["W", "E"]);
        let lat: fn(&f64) -> String = |lat| degrees(*lat, ["S", "N"]);
        let axis = |range: &Range<f64>, length: i32, format| Axis {
            range: range.clone(),
            title: "",
            ticks: (length as usize / 140).max(3),
            format,
        };
        sheet.axes(
            frame,
            [axis(&self.lons, self.width, lon), axis(&self.lats, 3 * self.height / 2, lat)],
            false,
        )
    }
}

fn degrees(value: f64, sides: [&str; 2]) -> String {
    match value.abs() {
        size if size < 1e-9 || size == 180.0 => format!("{size:.0}°"),
        size if size > 90.0 && sides[0] == "S" => String::new(),
        size => format!("{}°{}", plain(&size), sides[usize::from(value > 0.0)]),
    }
}
