//! What GDAL keeps in a tag of its own: bands' names and scales, and remarks on the whole file.

use tiff::tags::Tag;

pub(super) const TAG: Tag = Tag::Unknown(42112);

const ENTITIES: [(&str, &str); 4] =
    [("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("&", "&amp;")];

#[derive(Default)]
pub struct Metadata {
    pub bands: Vec<Band>,
    /// Names and values.
    pub items: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Band {
    /// Empty if it has none.
    pub name: String,
    /// A stored number stands for itself times the scale, plus the offset.
    pub scale: f64,
    pub offset: f64,
    /// The stored number that marks a pixel as having no data.
    pub no_data: Option<f64>,
    /// Whether it is 0 where the other bands have no data.
    pub is_alpha: bool,
}

impl Band {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), scale: 1.0, offset: 0.0, no_data: None, is_alpha: false }
    }
}

fn escape(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    ENTITIES.iter().rev().fold(text, |text, (plain, entity)| text.replace(plain, entity))
}

fn unescape(text: &str) -> String {
    ENTITIES.iter().fold(text.into(), |text: String, (plain, entity)| text.replace(entity, plain))
}

impl Metadata {
    /// Reads a flat list of `<Item name="..." sample="0" role="...">value</Item>`. GDAL escapes
    /// each value twice.
    pub(super) fn parse(xml: &str, bands: usize) -> Self {
        let mut this = Self { bands: vec![Band::named(""); bands], items: Vec::new() };
        for (head, rest) in xml.split("<Item").skip(1).filter_map(|item| item.split_once('>')) {
            let attribute =
                |name: &str| head.split_once(&format!(" {name}=\""))?.1.split('"').next();
            let value = unescape(&unescape(rest.split('<').next().unwrap_or_default()));
            let band =
                attribute("sample").map(|band| this.bands.get_mut(band.parse::<usize>().ok()?));
            match (band, attribute("role").unwrap_or_default()) {
                (Some(Some(band)), "description") => band.name = value.trim().into(),
                (Some(Some(band)), "scale") => band.scale = value.parse().unwrap_or(1.0),
                (Some(Some(band)), "offset") => band.offset = value.parse().unwrap_or(0.0),
                (Some(Some(band)), "colorinterp") => band.is_alpha = value == "Alpha",
                (None, _) => this.items.extend(attribute("name").map(|name| (name.into(), value))),
                _ => {}
            }
        }
        this
    }

    pub fn item(&self, name: &str) -> Option<&str> {
        self.items.iter().find(|item| item.0.eq_ignore_ascii_case(name)).map(|item| &item.1[..])
    }

    /// The items and the bands' names.
    pub(super) fn to_xml(&self) -> String {
        let items = self.items.iter().map(|(name, value)| (format!("name=\"{name}\""), value));
        let bands = self.bands.iter().enumerate().map(|(index, band)| {
            (format!("name=\"DESCRIPTION\" sample=\"{index}\" role=\"description\""), &band.name)
        });
        let lines = items
            .chain(bands)
            .map(|(head, value)| format!("  <Item {head}>{}</Item>\n", escape(&escape(value))));
        format!("<GDALMetadata>\n{}</GDALMetadata>\n", String::from_iter(lines))
    }
}
