//! Adds, renames, drops and refills columns. Rows keep their positions, so indexes still hold.

use arrow::array::ArrayRef;

use super::Transaction;
use crate::manifest::FileKind;
use crate::{Column, ColumnType, Error, Result, Table, TableInfo, Zone};

impl TableInfo {
    /// Adds a column, or sets the type of the one of that name, and returns its id.
    pub(super) fn declare(&mut self, name: &str, kind: ColumnType) -> u32 {
        if let Some(column) = self.columns.iter_mut().find(|column| column.is(name)) {
            column.kind = kind;
            return column.id;
        }

        // An id is never used again, as segments may still hold a dropped column's values.
        self.last_column += 1;
        let id = self.last_column;
        self.columns.push(Column { id, name: name.into(), kind, comment: None });
        id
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
        let columns = &mut self.info_mut(table)?.columns;
        if let Some(column) = columns.iter_mut().find(|column| column.id == id) {
            column.name = name.into();
        }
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
        let files = self.file_factory();
        let info = self.info_mut(&table.info().name)?;

        // Only the columns that the table still has are copied, so dropped ones go here.
        let current = info.columns.iter().map(|column| column.id).chain([Column::ROWID]);
        let kept: Vec<u32> = current.filter(|id| !ids.contains(id)).collect();
        let segment = &table.data.segments[zone.segment];
        info.segments[zone.segment].file =
            files.write(FileKind::Segment, |out| segment.refill(&kept, ids, values, out))?;
        Ok(())
    }
}
