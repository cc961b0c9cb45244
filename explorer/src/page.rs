//! The page's files, which are built into the program.

use std::sync::LazyLock;

use crate::bundle::bundle;

/// Each file of `page/` that is named, with its text.
macro_rules! page_files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

const MODULES: &[(&str, &str)] = page_files![
    "address.js",
    "api.js",
    "choices.js",
    "format.js",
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

/// In the order of the cascade.
const STYLES: &[(&str, &str)] = page_files![
    "style/theme.css",
    "style/controls.css",
    "style/layout.css",
    "style/panel.css",
    "style/lists.css",
    "style/query.css",
    "style/map.css",
    "style/legend.css",
    "style/phone.css",
];

/// The logo is written into the page, or a browser would fetch it again at each change of address.
static HTML: LazyLock<String> = LazyLock::new(|| {
    let logo = include_str!("../page/logo.svg").trim().replace('"', "'").replace('#', "%23");
    include_str!("../page/index.html").replace("logo.svg", &format!("data:image/svg+xml,{logo}"))
});
static SCRIPT: LazyLock<String> = LazyLock::new(|| bundle("main.js", module));
static STYLE: LazyLock<String> = LazyLock::new(|| STYLES.iter().map(|file| file.1).collect());

/// The content type and the text of the file at a path, which starts with a slash.
pub(crate) fn file(path: &str) -> Option<(&'static str, &'static str)> {
    match path {
        "/" => Some(("text/html; charset=utf-8", HTML.as_str())),
        "/page.css" => Some(("text/css; charset=utf-8", STYLE.as_str())),
        "/page.js" => Some(("text/javascript; charset=utf-8", SCRIPT.as_str())),
        _ => None,
    }
}

fn module(path: &str) -> &'static str {
    // The exported pages have this one too.
    if path == "gestures.js" {
        return landql_pictures::GESTURES_JS;
    }
    let file = MODULES.iter().find(|file| file.0 == path);
    file.unwrap_or_else(|| panic!("{path} is imported, but is not among the MODULES")).1
}
