//! Speed against recall, for a terminal and as SVG. Speed is on a logarithmic scale.

use std::ops::Range;

use plotters::prelude::*;

use super::Measurement;

/// Okabe and Ito's colours, which people with any colour vision can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 0, 0), RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

/// The ranges of recall and of queries a second.
fn ranges(measurements: &[Measurement]) -> (Range<f64>, Range<f64>) {
    let speeds = measurements.iter().map(|measurement| measurement.per_second);
    let least_recall = measurements
        .iter()
        .map(|measurement| (measurement.recall * 20.0).floor() / 20.0)
        .fold(0.95, f64::min);
    let slowest = speeds.clone().fold(f64::MAX, f64::min);
    let fastest = speeds.fold(0.0, f64::max);
    (least_recall..1.0, slowest / 1.2..fastest * 1.2)
}

/// The measurements of each method, which stand together.
fn methods(measurements: &[Measurement]) -> impl Iterator<Item = &[Measurement]> {
    measurements.chunk_by(|a, b| a.method == b.method)
}

/// Each measurement is drawn as its method's initial.
pub(super) fn as_text(measurements: &[Measurement]) -> String {
    const WIDTH: usize = 56;
    const HEIGHT: usize = 14;

    let (recalls, speeds) = ranges(measurements);
    let mut cells = [[' '; WIDTH + 1]; HEIGHT + 1];
    let span = speeds.end / speeds.start;
    for measurement in measurements {
        let x = (measurement.recall - recalls.start) / (1.0 - recalls.start);
        let y = (measurement.per_second / speeds.start).log(span);
        cells[(y * HEIGHT as f64).round() as usize][(x * WIDTH as f64).round() as usize] =
            measurement.method.chars().next().unwrap_or('?');
    }

    let mut lines = vec!["\nqueries a second".to_owned()];
    for (row, cells) in cells.iter().enumerate().rev() {
        let label = if row % 2 == 0 {
            format!("{:.0}", speeds.start * span.powf(row as f64 / HEIGHT as f64))
        } else {
            String::new()
        };
        let marks: String = cells.iter().collect();
        lines.push(format!("{label:>9} │{}", marks.trim_end()));
    }

    let key: Vec<_> = methods(measurements)
        .map(|series| format!("{} {}", &series[0].method[..1], series[0].method))
        .collect();
    let key = key.join(", ");
    lines.push(format!("{:9} └{}", "", "─".repeat(WIDTH + 1)));
    lines.push(format!(
        "{:10}{:.2}{:^room$}1.00",
        "",
        recalls.start,
        format!("recall ({key})"),
        room = WIDTH - 6
    ));
    lines.join("\n")
}

pub(super) fn as_svg(
    measurements: &[Measurement],
    table: &str,
) -> Result<String, Box<dyn std::error::Error>> {
    let (recalls, speeds) = ranges(measurements);
    let mut svg = String::new();
    // The backend borrows the text until the end of this block.
    {
        let page = SVGBackend::with_string(&mut svg, (720, 480)).into_drawing_area();
        page.fill(&WHITE)?;
        let mut frame = ChartBuilder::on(&page);
        frame
            .caption(format!("Searching {table}"), ("sans-serif", 20))
            .margin(20)
            .x_label_area_size(45)
            .y_label_area_size(80);

        let mut chart = frame.build_cartesian_2d(recalls, speeds.log_scale())?;
        chart
            .configure_mesh()
            .x_desc("Recall")
            .y_desc("Queries a second")
            .y_label_formatter(&|speed| format!("{speed:.0}"))
            .light_line_style(WHITE)
            .label_style(("sans-serif", 14))
            .draw()?;

        for (series, colour) in methods(measurements).zip(COLOURS) {
            let line = LineSeries::new(
                series.iter().map(|measurement| (measurement.recall, measurement.per_second)),
                colour.filled().stroke_width(2),
            )
            .point_size(4);
            chart
                .draw_series(line)?
                .label(series[0].method)
                .legend(move |(x, y)| Circle::new((x + 8, y), 4, colour.filled()));
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerLeft)
            .label_font(("sans-serif", 14))
            .draw()?;
        page.present()?;
    }
    Ok(svg)
}
