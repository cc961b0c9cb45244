//! `DROP TABLE`, `DELETE` and `COMPACT`.

use landql_core::Result;
use landql_core::words::counted;
use landql_grammar::ast::{self, Name};

use super::Runner;

impl Runner<'_> {
    pub(super) fn drop_table(&self, table: &Name, if_exists: bool) -> Result<()> {
        // Beginning a write would make the database.
        if if_exists && self.session.store.snapshot()?.is_none() {
            return Ok(());
        }
        self.session.existing()?;
        self.write(|transaction, planner| match transaction.info(&table.text) {
            Some(_) => Ok(transaction.drop_table(&table.text)?),
            None if if_exists => Ok(()),
            None => Err(planner.no_table(&table.text).at(table.span)),
        })
    }

    pub(super) fn delete(&self, table: &Name, filter: Option<&ast::Expr>) -> Result<()> {
        self.write_to(table, |transaction, planner| {
            let filter = planner.table_filter(planner.table_quietly(&table.text)?, filter)?;
            let rows = filter.select(self.context)?;
            if rows.count() > 0 {
                transaction.delete(&table.text, &rows)?;
            }
            self.context.note(format!("deleted {}", counted(rows.count(), "row")));
            Ok(())
        })
    }

    pub(super) fn compact(&self, table: &Name) -> Result<()> {
        self.write_to(table, |transaction, _| Ok(transaction.compact(&table.text)?))
    }
}
