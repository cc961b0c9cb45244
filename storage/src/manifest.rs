//! The manifest: everything that a commit replaces at once.

use std::path::{Path, PathBuf};

use arrow::datatypes::DataType;
use rkyv::{Archive, Deserialize, Serialize};

use crate::IndexSpec;
use crate::index::Calibration;

pub(crate) const MANIFEST: &str = "MANIFEST";
pub(crate) const NEW_MANIFEST: &str = "MANIFEST.new";

#[derive(Debug, Clone, Default, Archive, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub tables: Vec<TableInfo>,
    pub places: Vec<Place>,
    pub models: Vec<ModelInfo>,
}

#[derive(Debug, Clone, Archive, Serialize, Deserialize)]
pub(crate) struct ModelInfo {
    pub name: String,
    pub file: FileInfo,
}

#[derive(Debug, Clone, Copy, Archive, Serialize, Deserialize)]
pub(crate) struct AnalysisInfo {
    pub file: FileInfo,
    /// The [`TableInfo::version`] that it was made from.
    pub version: u64,
}

/// A place named by the user.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub struct Place {
    /// The name as it was written.
    pub name: String,
    /// Degrees east.
    pub lon: f64,
    /// Degrees north.
    pub lat: f64,
}

/// What the manifest knows of a table.
#[derive(Debug, Clone, Default, Archive, Serialize, Deserialize)]
pub struct TableInfo {
    /// The name as it was first written.
    pub name: String,
    /// The number of axes; 0 for a table without an embedding.
    pub dimension: u32,
    /// The columns, without `rowid` and the embedding.
    pub columns: Vec<Column>,
    /// Whether any of the rows are made up.
    pub synthetic: bool,
    /// Fingerprints of the files imported so far.
    pub sources: Vec<u64>,
    /// Whether the user does not want an index made unasked.
    pub(crate) index_declined: bool,
    pub(crate) next_rowid: i64,
    pub(crate) segments: Vec<SegmentInfo>,
    pub(crate) indexes: Vec<IndexInfo>,
    pub(crate) analysis: Option<AnalysisInfo>,
}

/// A column of a table.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub struct Column {
    /// What segments call it.
    pub id: u32,
    /// What users call it.
    pub name: String,
    /// What it holds.
    pub kind: ColumnType,
    /// What its user has said of it.
    pub comment: Option<Box<Comment>>,
}

/// What a column measures.
#[derive(Debug, Clone, Default, PartialEq, Archive, Serialize, Deserialize)]
pub struct Comment {
    /// In words.
    pub text: Option<String>,
    /// The unit of its values.
    pub unit: Option<String>,
    /// The family of variables that it belongs to.
    pub category: Option<String>,
    /// The part that it plays in answers to questions.
    pub role: Option<String>,
}

/// The type of a column's values. Any of them may be null.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub enum ColumnType {
    /// 64-bit signed integers.
    Integer,
    /// 64-bit floats, never NaN.
    Float,
    /// UTF-8 text.
    Text,
    /// True or false.
    Boolean,
}

#[derive(Debug, Clone, Archive, Serialize, Deserialize)]
pub(crate) struct SegmentInfo {
    pub file: FileInfo,
    pub rows: u32,
    pub deleted: u32,
    pub deletions: Option<FileInfo>,
}

#[derive(Debug, Clone, Archive, Serialize, Deserialize)]
pub(crate) struct IndexInfo {
    pub spec: IndexSpec,
    /// Each part covers the segments that follow those of the one before.
    pub parts: Vec<PartInfo>,
}

#[derive(Debug, Clone, Archive, Serialize, Deserialize)]
pub(crate) struct PartInfo {
    pub file: FileInfo,
    pub segments: u32,
    pub calibration: Calibration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub(crate) struct FileInfo {
    pub id: u64,
    pub kind: FileKind,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub(crate) enum FileKind {
    Segment,
    Deletions,
    Index,
    /// A stored model or analysis.
    Result,
}

impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = FileInfo> {
        let models = self.models.iter().map(|model| model.file);
        self.tables.iter().flat_map(TableInfo::files).chain(models)
    }

    pub fn position(&self, table: &str) -> Option<usize> {
        self.tables.iter().position(|info| same_name(&info.name, table))
    }
}

pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

impl TableInfo {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.segments.iter().map(|segment| (segment.rows - segment.deleted) as usize).sum()
    }

    /// The size of its files, indexes included.
    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.bytes).sum()
    }

    /// Its indexes, each with the size of its files.
    pub fn indexes(&self) -> impl Iterator<Item = (&IndexSpec, u64)> {
        let bytes = |index: &IndexInfo| index.parts.iter().map(|part| part.file.bytes).sum();
        self.indexes.iter().map(move |index| (&index.spec, bytes(index)))
    }

    /// A number that changes whenever its rows or columns do.
    pub fn version(&self) -> u64 {
        let files = self.segments.iter().flat_map(|s| [Some(s.file), s.deletions]).flatten();
        let columns = self.columns.iter().flat_map(|column| {
            let name = column.name.bytes().map(u64::from);
            name.chain([u64::from(column.id) << 32 | (column.kind as u64) << 8])
        });
        // It is stored, so it cannot be a hash that may change with the compiler.
        files.map(|file| file.id).chain(columns).fold(0, |version: u64, word| {
            (version.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
    }

    /// The column of that name, in any case.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = FileInfo> {
        let segments = self.segments.iter().flat_map(|s| [Some(s.file), s.deletions]).flatten();
        let parts = self.indexes.iter().flat_map(|index| &index.parts).map(|part| part.file);
        segments.chain(parts).chain(self.analysis.map(|analysis| analysis.file))
    }
}

impl IndexInfo {
    /// How many of the table's first segments it covers.
    pub fn covered(&self) -> usize {
        self.parts.iter().map(|part| part.segments as usize).sum()
    }
}

impl Column {
    pub(crate) const ROWID: u32 = 0;

    /// The hidden column that numbers rows in the order of their arrival.
    pub fn rowid() -> Self {
        Self { id: Self::ROWID, name: "rowid".into(), kind: ColumnType::Integer, comment: None }
    }
}

impl ColumnType {
    /// The Arrow type that it is read as.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Text => DataType::Utf8,
            Self::Boolean => DataType::Boolean,
        }
    }
}

impl FileKind {
    const ALL: [Self; 4] = [Self::Segment, Self::Deletions, Self::Index, Self::Result];

    fn extension(self) -> &'static str {
        match self {
            Self::Segment => "seg",
            Self::Deletions => "del",
            Self::Index => "idx",
            Self::Result => "res",
        }
    }

    pub fn path(self, dir: &Path, id: u64) -> PathBuf {
        dir.join(format!("{id:016x}.{}", self.extension()))
    }

    /// The id in a file's name, if the name is one that we give.
    pub fn id_in(name: &str) -> Option<u64> {
        let (stem, extension) = name.split_once('.')?;
        let ours = stem.len() == 16 && Self::ALL.iter().any(|kind| kind.extension() == extension);
        u64::from_str_radix(stem, 16).ok().filter(|_| ours)
    }
}
