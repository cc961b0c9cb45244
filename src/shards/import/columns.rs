//! The columns that all of a table's shards have, settled from its files.

use landql_core::value::Type;
use landql_core::{Error, Result};
use landql_storage::{Column, ColumnType, Provenance, TableInfo, Transaction};
use rkyv::{Archive, Deserialize, Serialize};

use super::stage::Staged;
use crate::shards::Catalog;

/// All that is known of a table but its rows.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub(super) struct Schema {
    pub name: String,
    pub dimension: usize,
    pub columns: Vec<Column>,
    synthetic: bool,
    provenance: Provenance,
    /// Only the main database needs these.
    sources: Vec<u64>,
}

impl Schema {
    /// That of a table, with its `old` shards if it is added to, and of some files by their names.
    pub fn settle(
        name: &str,
        old: Option<&TableInfo>,
        catalog: &Catalog,
        staged: &[Staged],
        names: &[String],
    ) -> Result<Self> {
        let mut this = Self { name: name.into(), ..Self::default() };
        // For each column that has values, who first gave it its type.
        let mut givers: Vec<Option<&str>> = Vec::new();
        let in_table = |column| {
            let mut bounds = catalog.shards.iter().filter_map(|shard| shard.bounds(column));
            bounds.any(|bounds| bounds.min <= bounds.max)
        };
        let old = old.map(|info| (info, name, (0..info.columns.len()).map(in_table).collect()));
        let files = staged.iter().zip(names).filter(|(file, _)| file.address.rows > 0);
        let files = files.map(|(file, name)| (&file.info, &name[..], file.filled.clone()));
        for (info, source, filled) in old.into_iter().chain(files) {
            this.take_dimension(info.dimension as usize, source)?;
            for (column, filled) in info.columns.iter().zip(filled) {
                let at = this.columns.iter().position(|known| known.is(&column.name));
                let at = at.unwrap_or_else(|| {
                    this.columns.push(column.clone());
                    givers.push(None);
                    givers.len() - 1
                });
                let known = &mut this.columns[at];
                match givers[at] {
                    _ if !filled => {}
                    None => (known.kind, givers[at]) = (column.kind, Some(source)),
                    Some(giver) => known.kind = common(known, giver, column.kind, source, name)?,
                }
            }
            this.synthetic |= info.synthetic;
            this.provenance.extend(&info.provenance);
            this.sources.extend(&info.sources);
        }
        match this.dimension {
            0 => Err(Error::data("the files have no rows to import")),
            _ => Ok(this),
        }
    }

    fn take_dimension(&mut self, dimension: usize, source: &str) -> Result<()> {
        match (dimension, self.dimension) {
            (0, _) => {
                let message = format!("{source} has no embedding, which a sharded table needs");
                Err(Error::data(message).help(
                    "name it with OPTIONS (embedding = 'prefix*'), or import an ordinary table \
                    through a connection without a cluster",
                ))
            }
            (own, known) if known != 0 && own != known => {
                Err(Error::data(format!("{source} has {own} axes, but {} has {known}", self.name)))
            }
            _ => {
                self.dimension = dimension;
                Ok(())
            }
        }
    }

    pub fn for_shards(&self) -> Self {
        Self { sources: Vec::new(), ..self.clone() }
    }

    pub fn has_columns_of(&self, table: &TableInfo) -> bool {
        let kinds = |columns: &[Column]| Vec::from_iter(columns.iter().map(|column| column.kind));
        kinds(&self.columns) == kinds(&table.columns)
    }

    /// Makes it a table without rows, and returns its columns' ids.
    pub fn create(&self, transaction: &mut Transaction) -> Result<Vec<u32>> {
        transaction.create_table(&self.name, self.dimension)?;
        *transaction.provenance_mut(&self.name)? = self.provenance.clone();
        let mut ids = Vec::new();
        for column in &self.columns {
            let id = transaction.column(&self.name, &column.name, column.kind)?;
            transaction.comment(
                &self.name,
                id,
                column.comment.as_deref().cloned().unwrap_or_default(),
            )?;
            ids.push(id);
        }
        let mut appender = transaction.append(&self.name)?;
        self.sources.iter().for_each(|&source| _ = appender.record_source(source));
        if self.synthetic {
            appender.mark_synthetic();
        }
        Ok(ids)
    }
}

/// The type for a column that `giver` has as it is known, and `source` has as `kind`. Whole numbers
/// are spelled in only one way, so they can join text, as ids without a leading zero must.
fn common(
    known: &Column,
    giver: &str,
    kind: ColumnType,
    source: &str,
    table: &str,
) -> Result<ColumnType> {
    use ColumnType::{Float, Integer, Text};
    match (known.kind, kind) {
        (known, kind) if known == kind => Ok(kind),
        (Integer, Float) | (Float, Integer) => Ok(Float),
        (Text, Integer) => Ok(Text),
        (Integer, Text) if giver != table => Ok(Text),
        _ => Err(Error::data(format!(
            "{} is {} in {giver}, but {} in {source}",
            known.name,
            Type::from(known.kind),
            Type::from(kind)
        ))
        .help("give it one type in the files, and IMPORT them all with REPLACE")),
    }
}
