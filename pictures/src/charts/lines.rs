//! `CORRELATE ... BY` as lines, and `VALIDATE` as pairs of scores.

use landql_core::words::{counted, excerpt, rounded};
use landql_core::{Error, Result};
use landql_learn::stats::mean_and_deviation;
use plotters::style::{Color, WHITE};

use super::Picture;
use super::rows::Rows;
use super::scale::{class_colour, extent};
use super::sheet::{Axis, FAINT, Frame, GREY, Lettering, Sheet, WIDTH, with_minus};

/// The pairs that get a colour and a name, and the most that are drawn at all.
const NAMED: usize = 8;
const MOST_LINES: usize = 400;

const MOST_SCORES: usize = 500;

pub(super) fn lines(rows: &Rows) -> Result<Picture> {
    let by = &rows.columns[0].0.name;
    let groups = rows.names(by).sorted();
    let [r, low, high] = ["r", "low", "high"].map(|name| rows.numbers(name));
    let mut pairs = std::collections::BTreeMap::<String, Vec<(usize, usize)>>::new();
    for (row, group) in groups.of_row.iter().enumerate() {
        let Some(group) = group.filter(|_| !r[row].is_nan()) else { continue };
        let [x, y] = ["x", "y"].map(|side| excerpt(&rows.text(side, row).unwrap_or_default(), 200));
        pairs.entry(format!("{x}, {y}")).or_default().push((group, row));
    }
    let strength = |points: &[(usize, usize)]| {
        mean_and_deviation(points.iter().map(|point| r[point.1].abs())).0
    };
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_by(|a, b| strength(&b.1).total_cmp(&strength(&a.1)));
    pairs.iter_mut().for_each(|pair| pair.1.sort_unstable());
    let total = pairs.len();
    pairs.truncate(MOST_LINES);

    let mut sheet = Sheet::default();
    let frame = Frame { x: 120, y: 20, width: 1220, height: 800 };
    let shown = pairs
        .iter()
        .flat_map(|pair| &pair.1)
        .flat_map(|point| [r[point.1], low[point.1], high[point.1]]);
    let places = -0.3..groups.names.len() as f64 - 0.7;
    let range = extent(shown, 0.06);
    sheet.axes(frame, [Axis::none(), Axis::new(range.clone(), "Correlation")], true)?;
    let widest = groups
        .names
        .iter()
        .map(|name| Lettering::PLAIN.width(&excerpt(name, 16)) + 16)
        .max()
        .unwrap_or(1);
    for (place, name) in groups
        .names
        .iter()
        .enumerate()
        .step_by((groups.names.len() * widest as usize).div_ceil(frame.width as usize).max(1))
    {
        sheet.text(
            &excerpt(name, 16),
            (frame.across(&places, place as f64), frame.bottom() + 24),
            Lettering::CENTRED,
        )?;
    }
    let at =
        |group: usize, value: f64| (frame.across(&places, group as f64), frame.up(&range, value));
    let path = |points: &[(usize, usize)]| {
        Vec::from_iter(points.iter().map(|&(group, row)| at(group, r[row])))
    };
    for (name, points) in pairs.iter().skip(NAMED) {
        sheet.with_tip(name, |sheet| sheet.line(path(points), GREY.mix(0.22), 2))?;
    }
    let mut named = Vec::from_iter(
        pairs
            .iter()
            .take(NAMED)
            .enumerate()
            .map(|(rank, pair)| (path(&pair.1), pair, class_colour(rank))),
    );
    named.sort_by_key(|(path, ..)| path[path.len() - 1].1);
    let mut lowest = 0;
    for (path, (name, points), colour) in named {
        let end = path[path.len() - 1];
        lowest = end.1.max(lowest + 30);
        sheet.line(vec![(end.0 + 12, end.1), (frame.right() + 8, lowest)], colour.mix(0.5), 2)?;
        sheet.dot((frame.right() + 20, lowest), 8, colour.filled())?;
        sheet.text(&excerpt(name, 32), (frame.right() + 38, lowest), Lettering::PLAIN)?;
        sheet.line(path, colour, 4)?;
        for &(group, row) in points {
            sheet.with_tip(
                &format!("{name}, {}: {}", groups.names[group], rounded(r[row])),
                |sheet| {
                    if !(low[row] + high[row]).is_nan() {
                        sheet.line(
                            vec![at(group, low[row]), at(group, high[row])],
                            colour.mix(0.6),
                            3,
                        )?;
                    }
                    sheet.dot(at(group, r[row]), 7, colour.filled())
                },
            )?;
        }
    }
    sheet.height = (frame.bottom() + 60).max(lowest + 30);
    let mut how = match total {
        ..=NAMED => String::new(),
        _ => format!(
            "Of {}, the {NAMED} strongest are named, and the next {} are grey.",
            counted(total, "pair"),
            pairs.len() - NAMED
        ),
    };
    if low.iter().any(|low| !low.is_nan()) {
        how += " Bars are 95% intervals, from resampling spatial blocks.";
    }
    Ok(Picture {
        title: format!("Correlations by {}", excerpt(by, 40)),
        figures: vec![sheet.into()],
        paragraphs: vec![how],
    })
}

pub(super) fn validation(rows: &Rows) -> Result<Picture> {
    let (prefix, title) =
        if rows.column("r2_random").is_some() { ("r2", "R²") } else { ("accuracy", "Accuracy") };
    let [random, spatial, group] =
        ["random", "spatial", "group"].map(|folds| rows.numbers(&format!("{prefix}_{folds}")));
    let models = rows.names("model").names.len();
    // For each variable and model: random folds, blocks or groups, and the held-out region.
    let mut scores: Vec<(String, [f64; 3])> = Vec::new();
    for row in 0..rows.count.min(2 * MOST_SCORES + 1) {
        let model = rows
            .text("model", row)
            .filter(|_| models > 1)
            .map(|model| format!(" ({model})"))
            .unwrap_or_default();
        let name = excerpt(&rows.text("variable", row).unwrap_or_default(), 30) + &model;
        if rows.text("scope", row).is_none_or(|scope| scope != "held_out") {
            scores.push((name, [random[row], spatial[row].max(group[row]), f64::NAN]));
        } else if let Some(other) = scores.iter_mut().rfind(|other| other.0 == name) {
            other.1[2] = spatial[row];
        } else {
            scores.push((name, [f64::NAN, f64::NAN, spatial[row]]));
        }
    }
    if scores.len() > MOST_SCORES {
        return Err(Error::invalid(format!(
            "a picture takes the scores of at most {MOST_SCORES} variables"
        )));
    }
    let best =
        |scores: &[f64; 3]| if scores[1].is_nan() { scores[0].max(f64::MIN) } else { scores[1] };
    scores.sort_by(|a, b| best(&b.1).total_cmp(&best(&a.1)));

    let left = scores.iter().map(|one| Lettering::PLAIN.width(&one.0)).max().unwrap_or(0) + 50;
    let mut sheet = Sheet::default();
    let step = if scores.len() > 12 { 38 } else { 60 };
    let frame =
        Frame { x: left, y: 60, width: WIDTH - left - 150, height: step * scores.len() as i32 };
    let least = extent(scores.iter().flat_map(|one| one.1), 0.0).start.clamp(-1.0, 0.9);
    let range = (10.0 * least - 0.2).floor().max(-10.0) / 10.0..1.0;
    let apart = if group.iter().any(|score| !score.is_nan()) {
        "Groups left out"
    } else {
        "Regions left out"
    };
    let styles = [
        (GREY.stroke_width(3), "Random folds"),
        (class_colour(0).filled(), apart),
        (class_colour(1).filled(), "Held-out region"),
    ];
    let used = (0..3).filter(|&kind| scores.iter().any(|one| !one.1[kind].is_nan()));
    sheet.key(Frame { y: 10, ..frame }, used.map(|kind| styles[kind]))?;
    sheet.axes(
        frame,
        [Axis { ticks: 12, ..Axis::new(range.clone(), title) }, Axis::none()],
        true,
    )?;
    sheet.text("Gap", (WIDTH - 30, 22), Lettering { bold: true, ..Lettering::RIGHT })?;
    for ((name, own), y) in scores.iter().zip((frame.y + step / 2..).step_by(step as usize)) {
        let at = |score: f64| (frame.across(&range, score.clamp(range.start, range.end)), y);
        sheet.text(name, (frame.x - 24, y), Lettering::RIGHT)?;
        sheet.line(vec![(frame.x, y), (frame.right(), y)], FAINT.mix(0.6), 1)?;
        if !(own[0] + own[1]).is_nan() {
            sheet.line(vec![at(own[0]), at(own[1])], GREY, 4)?;
            sheet.text(
                &with_minus(&format!("{:.3}", own[0] - own[1])),
                (WIDTH - 30, y),
                Lettering::RIGHT,
            )?;
        }
        for (&score, (style, kind)) in own.iter().zip(styles).filter(|pair| !pair.0.is_nan()) {
            sheet.with_tip(&format!("{name}. {kind}: {}", rounded(score)), |sheet| {
                sheet.dot(at(score), 11, WHITE.filled())?;
                sheet.dot(at(score), if style.filled { 9 } else { 11 }, style)
            })?;
        }
    }
    sheet.height = frame.bottom() + 90;
    let mut how =
        "Random folds test a model on near copies of its training rows. The gap is how far \
         that flatters it."
            .to_owned();
    if scores.iter().flat_map(|one| one.1).any(|score| score < -1.0) {
        how += " Scores below −1 are drawn at −1.";
    }
    Ok(Picture {
        title: "Random against spatial validation".into(),
        figures: vec![sheet.into()],
        paragraphs: vec![how],
    })
}
