//! Text that is not UTF-8: the names of its encodings, and the reading of a file in one of them.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Encoding, REPLACEMENT, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use landql_core::{Options, Result};

use super::{Input, Meter, TEXT_BUFFER_BYTES};

/// The encoding that the user has stated.
pub(crate) fn stated_encoding(options: &Options) -> Result<Option<&'static Encoding>> {
    let expected = "the name of one, such as 'windows-1252', 'iso-8859-2', 'shift_jis' or 'gbk'";
    options.get("encoding", expected, |value| encoding_named(&value.to_string()))
}

/// An encoding by its name on the web or in Python, or by its code page as Esri writes it.
pub(crate) fn encoding_named(name: &str) -> Option<&'static Encoding> {
    let name = name.trim().to_lowercase().replace('_', "-");
    let prefixes = ["ansi ", "oem ", "iso ", "cp", "windows-"];
    let bare = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
    let label = match bare {
        "65001" | "utf-8-sig" => "utf-8".into(),
        "932" => "shift_jis".into(),
        "936" => "gbk".into(),
        "949" => "euc-kr".into(),
        "950" => "big5".into(),
        "866" => "ibm866".into(),
        "latin-1" => "latin1".into(),
        part if part.starts_with("8859") => format!("iso-8859-{}", part[4..].trim_matches('-')),
        page if page.parse::<u16>().is_ok() => format!("windows-{page}"),
        _ => name.clone(),
    };

    // The web's standard has names for some encodings that it declines to read.
    Encoding::for_label(label.as_bytes()).filter(|&encoding| encoding != REPLACEMENT)
}

impl Input {
    /// As [`with_text`](Self::with_text), for a file that is in `encoding`, unless it starts with a
    /// byte order mark.
    pub(crate) fn with_text_in<T>(
        &self,
        encoding: Option<&'static Encoding>,
        read: impl FnOnce(&mut dyn BufRead, Meter) -> Result<T>,
    ) -> Result<T> {
        // UTF-8 is checked by its readers, which can say which line is at fault.
        let Some(encoding) = encoding.filter(|&encoding| encoding != UTF_8) else {
            return self.with_text(read);
        };

        self.with_bytes(|bytes, meter| {
            let mut decoder = DecodeReaderBytesBuilder::new();
            let decoded = decoder.encoding(Some(encoding)).bom_override(true).build(bytes);
            let checked = Checked { decoded, encoding };
            read(&mut BufReader::with_capacity(TEXT_BUFFER_BYTES, checked), meter)
        })
    }

    /// As [`read_text`](Self::read_text), for a file that is in `encoding`.
    pub(crate) fn read_text_in(
        &self,
        encoding: Option<&'static Encoding>,
        limit: u64,
    ) -> Result<Vec<u8>> {
        self.with_text_in(encoding, |text, _| super::read_up_to(text, limit))
    }
}

/// Fails where a decoder has put the replacement character for bytes that it could not read.
struct Checked<R> {
    decoded: R,
    encoding: &'static Encoding,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The decoder gives whole characters.
        let length = self.decoded.read(buffer)?;
        if String::from_utf8_lossy(&buffer[..length]).contains(char::REPLACEMENT_CHARACTER) {
            let name = self.encoding.name();
            return Err(io::Error::other(format!("its encoding is not {name}")));
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::encoding_named;

    #[test]
    fn encodings_are_known_by_the_names_that_programs_write() {
        let cases = [
            ("UTF-8\r\n", Some("UTF-8")),
            ("65001", Some("UTF-8")),
            ("utf_8_sig", Some("UTF-8")),
            ("ANSI 1251", Some("windows-1251")),
            ("cp1252", Some("windows-1252")),
            ("latin-1", Some("windows-1252")),
            ("88592", Some("ISO-8859-2")),
            ("ISO 88591", Some("windows-1252")),
            ("ISO-8859-15", Some("ISO-8859-15")),
            ("OEM 866", Some("IBM866")),
            ("CP932", Some("Shift_JIS")),
            ("shift_jis", Some("Shift_JIS")),
            ("euc_kr", Some("EUC-KR")),
            ("850", None),
            ("iso-2022-kr", None),
        ];
        for (name, expected) in cases {
            assert_eq!(encoding_named(name).map(|encoding| encoding.name()), expected, "{name}");
        }
    }
}
