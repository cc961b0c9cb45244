//! Speed against recall, for a terminal and as SVG. Speed is on a logarithmic scale.

use std::ops::Range;

use plotters::prelude::*;

use super::Measure;

/// Okabe and Ito's colours, which people with any colour vision can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 0, 0), RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

/// The ranges of recall and of queries a second.
fn ranges(measures: &[Measure]) -> (Range<f64>, Range<f64>) {
    let speeds = measures.iter().map(|one| one.per_second);
    let least_recall =
        measures.iter().map(|one| (one.recall * 20.0).floor() / 20.0).fold(0.95, f64::min);
    (
        least_recall..1.0,
        speeds.clone().fold(f64::MAX, f64::min) / 1.2..speeds.fold(0.0, f64::max) * 1.2,
    )
}

fn methods(measures: &[Measure]) -> impl Iterator<Item = &[Measure]> {
    measures.chunk_by(|a, b| a.method == b.method)
}

pub(super) fn as_text(measures: &[Measure]) -> String {
    const WIDTH: usize = 56;
    const HEIGHT: usize = 14;
    let (recalls, speeds) = ranges(measures);
    let mut cells = [[' '; WIDTH + 1]; HEIGHT + 1];
    let span = speeds.end / speeds.start;
    for one in measures {
        let x = (one.recall - recalls.start) / (1.0 - recalls.start);
        let y = (one.per_second / speeds.start).log(span);
        cells[(y * HEIGHT as f64).round() as usize][(x * WIDTH as f64).round() as usize] =
            one.method.chars().next().unwrap_or('?');
    }
    let mut lines = vec!["\nqueries a second".to_owned()];
    for (row, cells) in cells.iter().enumerate().rev() {
        let label = if row % 2 == 0 {
            format!("{:.0}", speeds.start * span.powf(row as f64 / HEIGHT as f64))
        } else {
            String::new()
        };
        lines.push(format!("{label:>9} │{}", String::from_iter(cells).trim_end()));
    }
    let key = Vec::from_iter(
        methods(measures).map(|same| format!("{} {}", &same[0].method[..1], same[0].method)),
    )
    .join(", ");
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
    measures: &[Measure],
    table: &str,
) -> Result<String, Box<dyn std::error::Error>> {
    let (recalls, speeds) = ranges(measures);
    let mut svg = String::new();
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
        for (same, colour) in methods(measures).zip(COLOURS) {
            let line = LineSeries::new(
                same.iter().map(|one| (one.recall, one.per_second)),
                colour.filled().stroke_width(2),
            )
            .point_size(4);
            chart
                .draw_series(line)?
                .label(same[0].method)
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
