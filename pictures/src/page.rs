//! Puts a picture's figures together as one SVG file, or one page.

use std::io::Write;

use base64::Engine;
use flate2::write::ZlibEncoder;
use landql_core::Result;
use landql_core::words::excerpt;

use super::sheet::{GREY, Lettering, Sheet, WIDTH, escaped};
use super::{Figure, Picture};

/// The letters in a line of a figure's caption.
const LINE: usize = 165;

/// Nothing may be fetched, whatever the data holds.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(super) fn svg(picture: &Picture, notes: &[String], credit: Option<&str>) -> Result<String> {
    let mut all = Sheet { height: 80, ..Sheet::default() };
    all.text(&excerpt(&picture.title, 95), (20, 38), Lettering::HEADING.sized(34))?;
    for Figure { sheet, .. } in &picture.figures {
        all.body += &format!("<g transform=\"translate(0 {})\">\n{}</g>\n", all.height, sheet.body);
        all.height += sheet.height + 10;
    }
    let notes = Vec::from_iter(notes.iter().map(|note| format!("Note: {note}.")));
    let caption = picture.paragraphs.iter().chain(&notes).map(String::as_str).chain(credit);
    for line in &wrapped(caption.flat_map(str::split_whitespace)) {
        all.text(
            line,
            (20, all.height + 14),
            Lettering { colour: GREY, ..Lettering::PLAIN.sized(21) },
        )?;
        all.height += 30;
    }
    let height = all.height + 16;
    let title = escaped(&picture.title);
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" \
        viewBox=\"0 0 {WIDTH} {height}\">\n\
        <title>{title}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
        WIDTH / 2,
        height / 2,
        all.body
    ))
}

/// Some words as the lines of a caption.
fn wrapped<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() <= LINE => {
                line.extend([word, " "])
            }
            _ => lines.push(format!("{word} ")),
        }
    }
    lines
}

pub(super) fn html(
    picture: &Picture,
    query: &str,
    notes: &[String],
    credit: Option<&str>,
) -> Result<String> {
    let figures = picture.figures.iter().map(figure).collect::<Result<String>>()?;
    let paragraphs = each("p", picture.paragraphs.iter().filter(|text| !text.trim().is_empty()));
    let title = escaped(&picture.title);
    let query = escaped(&excerpt(query, 2000));
    let notes = each("li", notes);
    let credit = each("footer", credit);
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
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
fn each(element: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts
        .into_iter()
        .map(|text| format!("<{element}>{}</{element}>\n", escaped(text.as_ref())))
        .collect()
}

fn figure(Figure { sheet, data, settings, scores }: &Figure) -> Result<String> {
    let mut html = String::from("<figure");
    if let Some(data) = data {
        let mut packed = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(data.to_string().as_bytes())?;
        html += &format!(
            r#" data-rows="{}""#,
            base64::prelude::BASE64_STANDARD.encode(packed.finish()?)
        );
    }
    html += ">\n";
    if settings.len() > 1 {
        html += &format!("<nav>{}</nav>\n", each("button", settings));
    }
    html += &format!("<svg viewBox=\"0 0 {WIDTH} {}\">\n{}</svg>\n", sheet.height, sheet.body);
    if let Some((header, lines)) = scores.split_first() {
        let lines =
            String::from_iter(lines.iter().map(|line| format!("<tr>{}</tr>", each("td", line))));
        html += &format!(
            "<table><thead><tr>{}</tr></thead><tbody>{lines}</tbody></table>\n<output></output>\n",
            each("th", header)
        );
    }
    Ok(html + "</figure>\n")
}
