//! The page's files, which are built into the program.

/// Each file of `page/` that is named, with its text.
macro_rules! page_files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = page_files![
    "address.js",
    "api.js",
    "choices.js",
    "format.js",
    "index.html",
    "logo.svg",
    "main.js",
    "map/borders.js",
    "map/buttons.js",
    "map/callout.js",
    "map/camera.js",
    "map/colouring.js",
    "map/layer.js",
    "map/legend.js",
    "map/map.js",
    "map/marks.js",
    "map/online.js",
    "map/readout.js",
    "map/search.js",
    "map/swipe.js",
    "map/tiles.js",
    "picture.js",
    "quote.js",
    "save.js",
    "screens/change.js",
    "screens/clusters.js",
    "screens/empty.js",
    "screens/inspect.js",
    "screens/label.js",
    "screens/label/classes.js",
    "screens/label/score.js",
    "screens/label/sources.js",
    "screens/label/store.js",
    "screens/label/tools.js",
    "screens/map.js",
    "screens/query.js",
    "screens/query/editor.js",
    "screens/query/result.js",
    "screens/query/typed.js",
    "screens/similar.js",
    "screens/similar/anchors.js",
    "screens/similar/threshold.js",
    "stage.js",
    "statements.js",
    "style/controls.css",
    "style/layout.css",
    "style/legend.css",
    "style/lists.css",
    "style/map.css",
    "style/panel.css",
    "style/phone.css",
    "style/query.css",
    "style/theme.css",
    "tables.js",
    "ui/answer.js",
    "ui/chart.js",
    "ui/code.js",
    "ui/columns.js",
    "ui/controls.js",
    "ui/dom.js",
    "ui/icons.js",
    "ui/lists.js",
    "ui/message.js",
    "ui/ranking.js",
    "ui/sheet.js",
    "ui/statement.js",
    "ui/tabs.js",
    "ui/work.js",
];

/// The content type and the text of the file at a path, which starts with a slash.
pub(crate) fn file(path: &str) -> Option<(&'static str, &'static str)> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let text = match name {
        // The exported pages have this one too.
        "gestures.js" => landql_pictures::GESTURES_JS,
        _ => FILES.iter().find(|file| file.0 == name)?.1,
    };
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, text))
}
