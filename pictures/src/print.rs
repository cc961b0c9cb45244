//! A figure's SVG as a PNG or a PDF, at the width of a journal's page.
//!
//! Text is set in a font that is built in, so a figure is the same on any machine. The system's
//! fonts are read only for a letter which that one lacks.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Once};

use landql_core::words::excerpt;
use landql_core::{Error, Result, locked};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::fontdb::{Database, Source};
use resvg::usvg::{FontResolver, ImageRendering, Options, Tree};

use crate::canvas::undrawable;

/// 183 mm, which is two columns in most journals.
const WIDTH_INCHES: f32 = 7.2;
const DOTS_PER_INCH: f32 = 300.0;
const METRES_PER_INCH: f32 = 0.0254;

/// In widths. A PNG this tall takes 220 MB to draw.
const MAX_HEIGHT: f32 = 12.0;

const BOLD_WEIGHT: u16 = 600;

/// What a figure can be printed as.
#[derive(Clone, Copy)]
pub enum PrintFormat {
    /// Pixels, at 300 to the inch.
    Png,
    /// Lines and text, with the fonts embedded.
    Pdf,
}

/// A figure as a file.
pub struct Printed {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// What its reader should be told, if some letters could not be drawn.
    pub note: Option<String>,
}

impl PrintFormat {
    /// The format of files with an ending such as `png`, in any case.
    pub fn with_ending(ending: &str) -> Option<Self> {
        match ending.to_ascii_lowercase().as_str() {
            "png" => Some(Self::Png),
            "pdf" => Some(Self::Pdf),
            _ => None,
        }
    }

    /// Prints the SVG of one of LandQL's figures.
    pub fn print(self, svg: &str) -> Result<Printed> {
        let (tree, missing_letters) = parse(svg)?;
        if tree.size().height() > MAX_HEIGHT * tree.size().width() {
            let message = format!("a .png or .pdf is at most {MAX_HEIGHT} times as tall as wide");
            return Err(Error::invalid(message).help("draw fewer rows, or export to .svg or .html"));
        }

        let bytes = match self {
            Self::Png => png(&tree)?,
            Self::Pdf => pdf(&tree)?,
        };
        let note = (!missing_letters.is_empty()).then(|| {
            let letters = excerpt(&missing_letters, 20);
            format!("no font on this machine has {letters}, so boxes are drawn for some letters")
        });
        Ok(Printed { bytes, note })
    }
}

/// The figure with its text set, and the letters that no font has.
fn parse(svg: &str) -> Result<(Tree, String)> {
    // The condensed faces are about as wide as Helvetica, which the figures are laid out for.
    let mut fonts = Database::new();
    let [regular, bold] = [dejavu::sans_condensed::regular(), dejavu::sans_condensed::bold()]
        .map(|font| fonts.load_font_source(Source::Binary(Arc::new(font)))[0]);

    let system_fonts = Once::new();
    let missing_letters = Mutex::new(BTreeSet::new());
    let find_fallback = FontResolver::default_fallback_selector();
    let font_resolver = FontResolver {
        select_font: Box::new(|font, _| {
            Some(if font.weight() >= BOLD_WEIGHT { bold } else { regular })
        }),
        select_fallback: Box::new(|letter, tried, fonts| {
            system_fonts.call_once(|| Arc::make_mut(fonts).load_system_fonts());
            let found = find_fallback(letter, tried, fonts);
            if found.is_none() {
                locked(&missing_letters).insert(letter);
            }
            found
        }),
    };

    let mut options = Options {
        fontdb: Arc::new(fonts),
        font_resolver,
        // Smoothing would blur a map's cells, and mix colours that mean nothing.
        image_rendering: ImageRendering::OptimizeSpeed,
        ..Options::default()
    };
    // A figure holds its own images, so no file is ever read for one.
    options.image_href_resolver.resolve_string = Box::new(|_, _| None);

    let tree = Tree::from_str(svg, &options).map_err(undrawable)?;
    let letters = locked(&missing_letters).iter().collect();
    Ok((tree, letters))
}

fn png(tree: &Tree) -> Result<Vec<u8>> {
    let width = (WIDTH_INCHES * DOTS_PER_INCH).round();
    let scale = width / tree.size().width();
    let height = (scale * tree.size().height()).floor();
    let mut pixmap =
        Pixmap::new(width as u32, height as u32).ok_or_else(|| undrawable("it has no size"))?;
    resvg::render(tree, Transform::from_scale(scale, scale), &mut pixmap.as_mut());

    let mut encoder = lodepng::Encoder::new();
    let info = encoder.info_png_mut();
    let dots_per_metre = (DOTS_PER_INCH / METRES_PER_INCH).round() as u32;
    info.phys_defined = true;
    (info.phys_x, info.phys_y) = (dots_per_metre, dots_per_metre);
    // That is the code for metres.
    info.phys_unit = 1;
    encoder.encode(pixmap.data(), width as usize, height as usize).map_err(undrawable)
}

fn pdf(tree: &Tree) -> Result<Vec<u8>> {
    let page = svg2pdf::PageOptions { dpi: tree.size().width() / WIDTH_INCHES };
    svg2pdf::to_pdf(tree, svg2pdf::ConversionOptions::default(), page).map_err(undrawable)
}
