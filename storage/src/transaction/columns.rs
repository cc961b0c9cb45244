//! Adds, renames, drops and refills columns. Rows keep their positions, so indexes still hold.

use arrow::array::ArrayRef;

use super::Transaction;
use crate::manifest::FileKind;
use crate::{Column, ColumnType, Error, Result, Table, TableInfo, Zone};

impl TableInfo {
    pub(super) fn declare(&mut self, name: &str, kind: ColumnType) -> u32 {
        let Some(at) = self.columns.iter().position(|column| column.is(name)) else {
            self.last_column += 1;
            let id = self.last_column;
            self.columns.push(Column { id, name: name.into(), kind, comment: None });
            return id;
        };
        self.columns[at].kind = kind;
        self.columns[at].id
    }
}

impl Transaction<'_> {
    /// The id of the column of that name, which is added if it is new and given this type if it
    /// is not. The caller sees to it that what the column holds can be read as that type: integers
    /// as floats, and nulls as anything.
    pub fn column(&mut self, table: &str, name: &str, kind: ColumnType) -> Result<u32> {
        Ok(self.info_mut(table)?.declare(name, kind))
    }

    /// Gives the column with this id a name that no other has.
    pub fn rename_column(&mut self, table: &str, id: u32, name: &str) -> Result<()> {
        let columns = self.info_mut(table)?.columns.iter_mut();
        columns.filter(|column| column.id == id).for_each(|column| column.name = name.into());
        Ok(())
    }

    /// Removes a column. Its values take up room until their segments are next written.
    pub fn drop_column(&mut self, table: &str, id: u32) -> Result<()> {
        self.info_mut(table)?.columns.retain(|column| column.id != id);
        Ok(())
    }

    /// Writes one of a table's [`zones`](Table::zones) again with other values in some columns.
    /// `values` is asked once for each of `ids`, by its index, and gives one for each live row.
    pub fn refill<E: From<Error>>(
        &mut self,
        table: &Table,
        zone: Zone,
        ids: &[u32],
        values: impl FnMut(usize) -> std::result::Result<ArrayRef, E>,
    ) -> std::result::Result<(), E> {
        let files = self.new_files();
        let info = self.info_mut(&table.info().name)?;
        let kept = info.columns.iter().map(|column| column.id).chain([Column::ROWID]);
        let kept = Vec::from_iter(kept.filter(|id| !ids.contains(id)));
        let segment = &table.segments[zone.segment];
        info.segments[zone.segment].file =
            files.write(FileKind::Segment, |out| segment.refill(&kept, ids, values, out))?;
        Ok(())
    }
}
