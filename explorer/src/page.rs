//! The page's files, which are built into the program.

/// Each file of `page/` that is named, with its text.
macro_rules! page_files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = page_files!["index.html"];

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
