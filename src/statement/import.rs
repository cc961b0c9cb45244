//! `IMPORT` of files. The work is `landql_formats`'s, and this gives it a transaction and the
//! statement's values.

use landql_core::Result;
use landql_core::value::Type::Integer;
use landql_engine::exec::Computed;
use landql_formats::import::{self, Destination, Imported, Matching};
use landql_grammar::ast::{self, ImportMode, Name, Setting};

use super::Runner;
use crate::results::Results;

impl Runner<'_> {
    pub(super) fn import(
        &self,
        path: &ast::Expr,
        table: &Name,
        mode: &ImportMode,
        options: &[Setting],
    ) -> Result<Results> {
        let matching = match mode {
            ImportMode::Append | ImportMode::Replace => None,
            ImportMode::Key(names) => Some(Matching::Key(names)),
            ImportMode::Join(names) => Some(Matching::Join(names)),
        };

        let counts = self.write(|transaction, planner| {
            if matches!(mode, ImportMode::Join(_)) && transaction.info(&table.text).is_none() {
                return Err(planner.no_table(&table.text).at(table.span));
            }

            let pattern = planner.string(path)?;
            let options = &planner.options(options, &import::OPTIONS)?;
            let to = Destination {
                transaction,
                table: &table.text,
                replace: *mode == ImportMode::Replace,
                options,
                context: self.context,
            };
            to.fill(|to| import::import_files(&pattern, matching, to))
                .map_err(|error| error.at(path.span))
        })?;
        self.report(counts)
    }

    /// The one row that an import returns.
    pub(super) fn report(&self, counts: Imported) -> Result<Results> {
        let row = vec![(counts.imported as i64).into(), (counts.skipped as i64).into()];
        Results::committed(
            &Computed::rows("Import", &[("imported", Integer), ("skipped", Integer)], vec![row]),
            self.context,
        )
    }
}
