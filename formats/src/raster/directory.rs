//! Encodes the start of a cloud-optimised GeoTIFF: its header, and the directory of each image.
//!
//! The `tiff` crate's encoder puts a directory after its image's data, where a reader over HTTP
//! would need more requests to find it. Here all the directories come first. Each is a sorted
//! table of tags, and a value that is too long for its entry follows the last table.

use std::collections::BTreeMap;

use tiff::tags::{Tag, Type};

/// GDAL's "ghost area", which lies between the header and the first directory, and by which GDAL
/// knows the layout. The last space leaves room for an editor to turn `NO` into `YES`.
const LAYOUT: &str = "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n\
    BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n ";

/// The width of a file's offsets and counts.
#[derive(Clone, Copy)]
pub(super) enum TiffKind {
    Classic,
    Big,
}

impl TiffKind {
    fn word_bytes(self) -> usize {
        match self {
            Self::Classic => 4,
            Self::Big => 8,
        }
    }

    fn word(self, value: u64) -> impl Iterator<Item = u8> {
        value.to_le_bytes().into_iter().take(self.word_bytes())
    }

    /// The bytes of the count that opens a table.
    fn count_bytes(self) -> usize {
        match self {
            Self::Classic => 2,
            Self::Big => 8,
        }
    }

    /// A table is a count, the entries, and the offset of the next table.
    fn table_bytes(self, entries: usize) -> usize {
        self.count_bytes() + entries * (4 + 2 * self.word_bytes()) + self.word_bytes()
    }
}

struct Entry {
    field_type: Type,
    count: usize,
    /// The values, in little-endian order.
    bytes: Vec<u8>,
}

/// The tags of one image.
#[derive(Default)]
pub(super) struct Directory(BTreeMap<u16, Entry>);

impl Directory {
    /// A tag that has no values is left out.
    fn set(&mut self, tag: Tag, field_type: Type, count: usize, bytes: impl Iterator<Item = u8>) {
        if count > 0 {
            self.0.insert(tag.to_u16(), Entry { field_type, count, bytes: bytes.collect() });
        }
    }

    pub fn shorts(&mut self, tag: Tag, values: &[u16]) {
        self.set(tag, Type::SHORT, values.len(), values.iter().flat_map(|x| x.to_le_bytes()));
    }

    pub fn longs(&mut self, tag: Tag, values: &[u32]) {
        self.set(tag, Type::LONG, values.len(), values.iter().flat_map(|x| x.to_le_bytes()));
    }

    pub fn doubles(&mut self, tag: Tag, values: &[f64]) {
        self.set(tag, Type::DOUBLE, values.len(), values.iter().flat_map(|x| x.to_le_bytes()));
    }

    pub fn offsets(&mut self, tag: Tag, values: &[u64], kind: TiffKind) {
        let field_type = match kind {
            TiffKind::Classic => Type::LONG,
            TiffKind::Big => Type::LONG8,
        };
        self.set(tag, field_type, values.len(), values.iter().flat_map(|&x| kind.word(x)));
    }

    /// The type is ASCII, but GDAL reads UTF-8.
    pub fn text(&mut self, tag: Tag, text: &str) {
        self.set(tag, Type::ASCII, text.len() + 1, text.bytes().chain([0]));
    }
}

/// All of a file that comes before its tiles.
pub(super) fn encode_header(directories: &[Directory], kind: TiffKind) -> Vec<u8> {
    let mut bytes = match kind {
        TiffKind::Classic => b"II\x2a\0".to_vec(),
        TiffKind::Big => b"II\x2b\0\x08\0\0\0".to_vec(),
    };

    // Whatever an offset points to must start at an even byte.
    let ghost = format!("GDAL_STRUCTURAL_METADATA_SIZE={:06} bytes\n{LAYOUT}", LAYOUT.len());
    let first_table = (bytes.len() + kind.word_bytes() + ghost.len()).next_multiple_of(2);
    bytes.extend(kind.word(first_table as u64));
    bytes.extend(ghost.bytes());
    bytes.resize(first_table, 0);

    let table_bytes = directories.iter().map(|directory| kind.table_bytes(directory.0.len()));
    let tables_end = first_table + table_bytes.sum::<usize>();
    let mut long_values = Vec::new();
    for Directory(entries) in directories {
        let next_table = bytes.len() + kind.table_bytes(entries.len());
        bytes.extend(&(entries.len() as u64).to_le_bytes()[..kind.count_bytes()]);

        for (tag, entry) in entries {
            bytes.extend(tag.to_le_bytes());
            bytes.extend(entry.field_type.to_u16().to_le_bytes());
            bytes.extend(kind.word(entry.count as u64));
            if let Some(padding) = kind.word_bytes().checked_sub(entry.bytes.len()) {
                bytes.extend(&entry.bytes);
                bytes.resize(bytes.len() + padding, 0);
            } else {
                bytes.extend(kind.word((tables_end + long_values.len()) as u64));
                long_values.extend(&entry.bytes);
                long_values.resize(long_values.len().next_multiple_of(2), 0_u8);
            }
        }
        bytes.extend(kind.word(if next_table < tables_end { next_table as u64 } else { 0 }));
    }

    bytes.extend(long_values);
    bytes
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use tiff::decoder::{Decoder, DecodingResult};
    use tiff::tags::Tag;

    use super::{Directory, TiffKind, encode_header};

    #[test]
    fn another_decoder_follows_the_directories_of_either_kind() {
        for kind in [TiffKind::Classic, TiffKind::Big] {
            // Each image is one row of the same bytes.
            let image = |width: u32| {
                let mut directory = Directory::default();
                directory.longs(Tag::ImageWidth, &[width]);
                directory.longs(Tag::ImageLength, &[1]);
                directory.shorts(Tag::BitsPerSample, &[8]);
                directory.shorts(Tag::PhotometricInterpretation, &[1]);
                directory.offsets(Tag::StripOffsets, &[1000], kind);
                directory.longs(Tag::StripByteCounts, &[width]);
                directory.text(Tag::Software, "an odd length.");
                directory
            };
            let mut file = encode_header(&[image(3), image(2)], kind);
            file.resize(1000, 0);
            file.extend([7, 8, 9]);

            let mut decoder = Decoder::new(Cursor::new(file)).unwrap();
            decoder.next_image().unwrap();
            assert!(!decoder.more_images());
            assert_eq!(decoder.get_tag_ascii_string(Tag::Software).unwrap(), "an odd length.");
            assert!(matches!(decoder.read_image(), Ok(DecodingResult::U8(row)) if row == [7, 8]));
        }
    }
}
