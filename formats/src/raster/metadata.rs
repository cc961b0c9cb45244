//! What GDAL keeps in tags of its own: bands' names, scales and nodata values, and items that
//! describe the whole file.
//!
//! All but nodata is XML, a flat list of `<Item name="..." sample="0" role="...">value</Item>`. An
//! item with a `sample` is of that band. GDAL escapes each value twice.

use tiff::decoder::IfdDecoder;
use tiff::tags::Tag;

pub(super) const GDAL_METADATA_TAG: Tag = Tag::Unknown(42112);

/// The values of `ExtraSamples` for a band that is alpha.
const ALPHA: [u16; 2] = [1, 2];

/// The ampersand is last, as it must be unescaped last and escaped first.
const ENTITIES: [(&str, &str); 4] =
    [("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("&", "&amp;")];

pub(crate) struct GdalMetadata {
    pub bands: Vec<Band>,
    /// Names and values.
    pub items: Vec<(String, String)>,
}

#[derive(Clone)]
pub(crate) struct Band {
    /// Empty if it has none.
    pub name: String,
    /// A stored number stands for itself times the scale, plus the offset.
    pub scale: f64,
    pub offset: f64,
    /// The stored number that marks a pixel as having no data.
    pub nodata: Option<f64>,
    /// Whether it is 0 where the other bands have no data.
    pub is_alpha: bool,
}

impl Band {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), scale: 1.0, offset: 0.0, nodata: None, is_alpha: false }
    }
}

impl GdalMetadata {
    /// What a file's own tags say.
    pub(super) fn read(tags: &mut IfdDecoder, band_count: usize) -> Self {
        let mut text = |tag| tags.get_tag_ascii_string(tag).unwrap_or_default();
        let mut metadata = Self::from_xml(&text(GDAL_METADATA_TAG), band_count);
        let nodata = text(Tag::GdalNodata).trim().parse().ok();
        for band in &mut metadata.bands {
            band.nodata = nodata;
        }

        // The extra samples are the last bands.
        let extras = tags.get_tag_u16_vec(Tag::ExtraSamples).unwrap_or_default();
        for (band, extra) in metadata.bands.iter_mut().rev().zip(extras.iter().rev()) {
            band.is_alpha |= ALPHA.contains(extra);
        }
        metadata
    }

    fn from_xml(xml: &str, band_count: usize) -> Self {
        let mut bands = vec![Band::named(""); band_count];
        let mut items = Vec::new();
        for item in xml.split("<Item").skip(1) {
            let Some((attributes, rest)) = item.split_once('>') else { continue };
            let attribute =
                |name: &str| attributes.split_once(&format!(" {name}=\""))?.1.split('"').next();
            let value = unescape(&unescape(rest.split('<').next().unwrap_or_default()));

            let Some(sample) = attribute("sample") else {
                if let Some(name) = attribute("name") {
                    items.push((name.into(), value));
                }
                continue;
            };
            let band = sample.parse::<usize>().ok().and_then(|band| bands.get_mut(band));
            let Some(band) = band else { continue };
            match attribute("role") {
                Some("description") => band.name = value.trim().into(),
                Some("scale") => band.scale = value.parse().unwrap_or(1.0),
                Some("offset") => band.offset = value.parse().unwrap_or(0.0),
                Some("colorinterp") => band.is_alpha = value == "Alpha",
                _ => {}
            }
        }
        Self { bands, items }
    }

    /// The value of the first item of some name, in any case.
    pub fn item(&self, name: &str) -> Option<&str> {
        let (_, value) = self.items.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The items and the bands' names.
    pub(super) fn to_xml(&self) -> String {
        let mut lines = String::new();
        let mut add = |attributes: String, value: &str| {
            lines += &format!("  <Item {attributes}>{}</Item>\n", escape(&escape(value)));
        };
        for (name, value) in &self.items {
            add(format!("name=\"{name}\""), value);
        }
        for (index, band) in self.bands.iter().enumerate() {
            add(
                format!("name=\"DESCRIPTION\" sample=\"{index}\" role=\"description\""),
                &band.name,
            );
        }
        format!("<GDALMetadata>\n{lines}</GDALMetadata>\n")
    }
}

fn escape(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    ENTITIES.iter().rev().fold(text, |text, (plain, entity)| text.replace(plain, entity))
}

fn unescape(text: &str) -> String {
    ENTITIES.iter().fold(text.into(), |text: String, (plain, entity)| text.replace(entity, plain))
}
