//! What two labels must share to be one class.

use landql_core::Value;

/// A label without its case, its spare spaces or its type.
pub(super) fn plain_spelling(label: &Value) -> String {
    let text = label.to_string().to_lowercase();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let code = match text.as_str() {
        "false" => Some(0),
        "true" => Some(1),
        _ => text.parse().ok().or_else(|| Value::Float(text.parse().ok()?).as_i64()),
    };
    code.map_or(text, |code: i64| code.to_string())
}
