//! Puts a picture's figures together as one SVG file, or one page.
//!
//! A page holds all that it needs: `page.css`, `page.js`, and each figure's data, compressed.

use std::io::Write;

use base64::Engine;
use flate2::write::ZlibEncoder;
use landql_core::Result;
use landql_core::words::excerpt;

use crate::canvas::{Canvas, GREY, LabelStyle, WIDTH, escaped};
use crate::{Figure, Picture};

const LEFT_MARGIN: i32 = 20;
const TITLE_HEIGHT: i32 = 80;
const FIGURE_GAP: i32 = 10;

const CAPTION_STYLE: LabelStyle = LabelStyle::PLAIN.sized(21).coloured(GREY);
const CAPTION_LINE_HEIGHT: i32 = 30;
const CAPTION_LINE_LETTERS: usize = 165;

/// Nothing may be fetched, whatever the data holds.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// The title, the figures one under another, and then the caption, the notes and the credit.
pub(crate) fn svg(picture: &Picture, notes: &[String], credit: Option<&str>) -> Result<String> {
    let mut canvas = Canvas::with_height(TITLE_HEIGHT);
    canvas.text(&excerpt(&picture.title, 95), (LEFT_MARGIN, 38), LabelStyle::HEADING.sized(34))?;

    for figure in &picture.figures {
        let top = canvas.height;
        canvas.svg += &format!("<g transform=\"translate(0 {top})\">\n{}</g>\n", figure.canvas.svg);
        canvas.height += figure.canvas.height + FIGURE_GAP;
    }

    let mut caption = picture.caption.clone();
    caption.extend(notes.iter().map(|note| format!("Note: {note}.")));
    caption.extend(credit.map(String::from));
    for line in wrap_lines(&caption.join(" ")) {
        canvas.text(&line, (LEFT_MARGIN, canvas.height + 14), CAPTION_STYLE)?;
        canvas.height += CAPTION_LINE_HEIGHT;
    }

    // It is shown at half the canvas's size.
    let height = canvas.height + 16;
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
    let style = include_str!("page.css");
    let script = include_str!("page.js");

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
{figures}<section>
<h2>How it was made</h2>
{paragraphs}<pre>{query}</pre>
<ul>{notes}</ul>
</section>
{credit}</main>
<div id="tip" role="tooltip" hidden></div>
<script type="module">
{script}</script>
</html>
"#
    ))
}

/// Each text in an element of its own.
fn elements(tag: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| format!("<{tag}>{}</{tag}>\n", escaped(text.as_ref()))).collect()
}

fn figure_html(figure: &Figure) -> Result<String> {
    let Figure { canvas, script_data, buttons, table } = figure;

    let mut html = match script_data {
        Some(data) => format!("<figure data-rows=\"{}\">\n", packed(data)?),
        None => "<figure>\n".into(),
    };
    if buttons.len() > 1 {
        html += &format!("<nav>{}</nav>\n", elements("button", buttons));
    }
    html += &format!("<svg viewBox=\"0 0 {WIDTH} {}\">\n{}</svg>\n", canvas.height, canvas.svg);

    if let Some((header, rows)) = table.split_first() {
        let header = elements("th", header);
        let rows: String =
            rows.iter().map(|row| format!("<tr>{}</tr>", elements("td", row))).collect();
        html += &format!("<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>\n");
        // The script says here how many rows a brush has picked.
        html += "<output></output>\n";
    }
    Ok(html + "</figure>\n")
}

/// JSON, compressed and in base 64, as the script's `unpack` reads it.
fn packed(data: &serde_json::Value) -> Result<String> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data.to_string().as_bytes())?;
    Ok(base64::prelude::BASE64_STANDARD.encode(encoder.finish()?))
}
