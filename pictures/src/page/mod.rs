//! Puts a picture's figures together as one SVG file, or one page.
//!
//! A page holds all that it needs: the styles and scripts in this folder, and each figure's data,
//! compressed.

use std::io::Write;

use base64::Engine;
use flate2::write::ZlibEncoder;
use landql_core::Result;
use landql_core::words::excerpt;

use crate::canvas::{Canvas, GREY, LabelStyle, Sheet, WIDTH, escaped};
use crate::ranking::{Ranked, Ranking};
use crate::{Figure, GESTURES_JS, LiveFigure, Picture};

const LEFT_MARGIN: i32 = 20;
const TITLE_HEIGHT: i32 = 80;
const FIGURE_GAP: i32 = 10;

const CAPTION_STYLE: LabelStyle = LabelStyle::PLAIN.sized(21).coloured(GREY);
const CAPTION_LINE_HEIGHT: i32 = 30;
const CAPTION_LINE_LETTERS: usize = 165;

/// Nothing may be fetched, whatever the data holds.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// Modules of JavaScript, each after those that it imports. `main.js` says how they fit together.
const SCRIPTS: &[&str] = &[
    GESTURES_JS,
    include_str!("elements.js"),
    include_str!("tip.js"),
    include_str!("nearest.js"),
    include_str!("chart.js"),
    include_str!("colours.js"),
    include_str!("legend.js"),
    include_str!("view.js"),
    include_str!("columns.js"),
    include_str!("sites.js"),
    include_str!("basemap.js"),
    include_str!("scene.js"),
    include_str!("paint.js"),
    include_str!("map.js"),
    include_str!("thematic.js"),
    include_str!("scatter.js"),
    include_str!("comparison.js"),
    include_str!("main.js"),
];

const MAP_HINT: &str = "Scroll or pinch to zoom, and drag to pan. Click or tap a site to keep its \
    values on screen. Arrow keys go from site to site, further with Shift, and + and − zoom.";
const CHART_HINT: &str = "Click or tap a mark to keep its value on screen, or a name to light its \
    marks. Arrow keys go from one to the next, further with Shift, and Enter chooses a name.";

/// A zlib level. The fastest has no codes of its own for digits, and leaves half as much again.
const COMPRESSION_LEVEL: u32 = 3;

/// The title, the figures one under another, and then the caption, the notes and the credit.
pub(crate) fn svg(picture: &Picture, notes: &[String], credit: Option<&str>) -> Result<String> {
    let mut canvas = Canvas { height: TITLE_HEIGHT, ..Canvas::new(Sheet::Print) };
    canvas.text(&excerpt(&picture.title, 95), (LEFT_MARGIN, 38), LabelStyle::HEADING.sized(34))?;

    for figure in &picture.figures {
        // Only a page has figures of the other kind.
        let Figure::Drawn { canvas: drawing, .. } = figure else { continue };
        let top = canvas.height;
        canvas.svg += &format!("<g transform=\"translate(0 {top})\">\n{}</g>\n", drawing.svg);
        canvas.height += drawing.height + FIGURE_GAP;
    }

    let mut caption = picture.caption.clone();
    caption.extend(notes.iter().map(|note| format!("Note: {note}.")));
    caption.extend(credit.map(String::from));
    for line in wrap_lines(&caption.join(" ")) {
        canvas.text(&line, (LEFT_MARGIN, canvas.height + 14), CAPTION_STYLE)?;
        canvas.height += CAPTION_LINE_HEIGHT;
    }

    // It is shown at half the canvas's size.
    let height = (canvas.height + 16) / 2 * 2;
    let title = escaped(&picture.title);
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" \
        viewBox=\"0 0 {WIDTH} {height}\">\n\
        <title>{title}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
        WIDTH / 2,
        height / 2,
        canvas.svg
    ))
}

/// A caption as lines, since SVG does not wrap text.
fn wrap_lines(caption: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in caption.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() <= CAPTION_LINE_LETTERS => {
                line.extend([word, " "]);
            }
            _ => lines.push(format!("{word} ")),
        }
    }
    lines
}

pub(crate) fn html(
    picture: &Picture,
    query: &str,
    notes: &[String],
    credit: Option<&str>,
) -> Result<String> {
    let figures = picture.figures.iter().map(figure_html).collect::<Result<String>>()?;
    let paragraphs = elements("p", picture.caption.iter().filter(|text| !text.trim().is_empty()));
    let title = escaped(&picture.title);
    let query = escaped(&excerpt(query, 2000));
    let notes = elements("li", notes);
    let credit = elements("footer", credit);
    let style =
        concat!(include_str!("page.css"), include_str!("chart.css"), include_str!("map.css"));
    let script = script();
    let ranking = picture.ranking.as_ref().map(ranking_html).unwrap_or_default();
    let has_maps = matches!(picture.figures.first(), Some(Figure::Live(_)));
    let hint = if has_maps { MAP_HINT } else { CHART_HINT };

    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{style}</style>
<main>
<h1>{title}</h1>
<noscript><p>This page needs JavaScript to draw maps and to show values.</p></noscript>
<div class="picture">
<div class="figures">
{figures}<p class="hint">{hint}</p>
</div>
{ranking}</div>
<section>
<h2>How it was made</h2>
{paragraphs}<pre>{query}</pre>
<ul>{notes}</ul>
</section>
{credit}</main>
<div id="tip" class="tip" role="tooltip" hidden></div>
<div id="kept" class="tip" role="status"></div>
<script type="module">
{script}</script>
</html>
"#
    ))
}

/// The scripts as one module, since a page that is one file has nothing to import from. So each
/// import must be on one line.
fn script() -> String {
    let lines = SCRIPTS.iter().flat_map(|script| script.lines());
    let own = lines.filter(|line| !line.starts_with("import "));
    own.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}

/// Each text in an element of its own.
fn elements(tag: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| format!("<{tag}>{}</{tag}>\n", escaped(text.as_ref()))).collect()
}

fn figure_html(figure: &Figure) -> Result<String> {
    match figure {
        Figure::Drawn { canvas, for_phone } => {
            let layouts: String = for_phone.iter().chain([canvas]).map(chart_html).collect();
            Ok(format!("<figure class=\"drawn\">\n{layouts}</figure>\n"))
        }
        Figure::Live(figure) => live_html(figure),
    }
}

/// The style sheet keeps a chart from shrinking until its text cannot be read, and it is then scrolled.
fn chart_html(canvas: &Canvas) -> String {
    let Canvas { sheet, svg, width, height } = canvas;
    let class = if *sheet == Sheet::Phone { "phone" } else { "desktop" };
    format!(
        "<div class=\"chart {class}\" style=\"--width: {width}px\">\
        <svg viewBox=\"0 0 {width} {height}\" tabindex=\"0\" role=\"application\" \
        aria-label=\"A chart. Arrow keys go from mark to mark.\">\n{svg}</svg></div>\n"
    )
}

fn live_html(LiveFigure { script_data, buttons, table }: &LiveFigure) -> Result<String> {
    let mut html = format!("<figure data-rows=\"{}\">\n", packed(script_data)?);
    if buttons.len() > 1 {
        html += &format!("<nav>{}</nav>\n", elements("button", buttons));
    }
    html += "<div class=\"panels\"></div>\n";

    if let Some((header, rows)) = table.split_first() {
        let header = elements("th", header);
        let rows: String =
            rows.iter().map(|row| format!("<tr>{}</tr>", elements("td", row))).collect();
        html += &format!("<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>\n");
    }
    Ok(html + "</figure>\n")
}

fn ranking_html(Ranking { heading, entries }: &Ranking) -> String {
    let item = |Ranked { label, value, target }: &Ranked| {
        let [label, value, target] = [label, value, target].map(|text| escaped(text));
        format!(
            "<li><button data-target=\"{target}\"><span>{label}</span> <b>{value}</b></button></li>\n"
        )
    };
    let items: String = entries.iter().map(item).collect();
    format!("<aside>\n<h2>{heading}</h2>\n<ol>\n{items}</ol>\n</aside>\n")
}

/// JSON, compressed and in base 64, as the script's `unpack` reads it.
fn packed(data: &serde_json::Value) -> Result<String> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::new(COMPRESSION_LEVEL));
    encoder.write_all(data.to_string().as_bytes())?;
    Ok(base64::prelude::BASE64_STANDARD.encode(encoder.finish()?))
}
