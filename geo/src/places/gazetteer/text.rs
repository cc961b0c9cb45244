//! The text of the built-in files, and the form in which names are compared.
//!
//! In the files, a field of names has `|` between them. The first is the one that is shown.

const ABBREVIATIONS: [(&str, &str); 4] =
    [("st", "saint"), ("ste", "sainte"), ("mt", "mount"), ("ft", "fort")];

/// The text of a built-in file.
pub(super) fn decompress(bytes: &[u8]) -> String {
    String::from_utf8(zstd::decode_all(bytes).expect("it is zstd")).expect("it is UTF-8")
}

/// The first of a field of names.
pub(super) fn main_name(names: &str) -> &str {
    names.split('|').next().unwrap_or_default()
}

/// A name without case, accents, punctuation or the usual abbreviations.
pub fn fold(name: &str) -> String {
    let ascii = deunicode::deunicode_with_tofu_cow(name, "?");
    let mut folded = String::with_capacity(ascii.len());
    for word in ascii.split([' ', '-', ',', '/', '\t']).filter(|word| !word.is_empty()) {
        if !folded.is_empty() {
            folded.push(' ');
        }

        let start = folded.len();
        let letters = word.chars().filter(|letter| !matches!(letter, '.' | '\'' | '`'));
        folded.extend(letters.map(|letter| letter.to_ascii_lowercase()));

        if let Some((_, full)) = ABBREVIATIONS.iter().find(|(short, _)| *short == &folded[start..])
        {
            folded.replace_range(start.., full);
        }
    }
    folded
}
