//! The statements that store what is known about a table: comments, analyses and models.

use landql_core::variables::roles;
use landql_core::{Error, Result, Value};
use landql_engine::plan::Planner;
use landql_grammar::ast::{self, Name, Query, Setting};
use landql_storage::Comment;

use super::Runner;
use super::alter::no_column;
use crate::verbs::{self, StoredModel};

impl Runner<'_> {
    pub(super) fn comment(
        &self,
        table: &Name,
        column: &Name,
        text: &ast::Expr,
        options: &[Setting],
    ) -> Result<()> {
        self.write_to(table, |transaction, planner| {
            let info = transaction.info(&table.text).expect("write_to has found it");
            let missing = || no_column(info, column).at(column.span);
            let stored = info.column(&column.text).ok_or_else(missing)?;
            let options = planner.options(options, &["unit", "category", "role"])?;
            let words = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
            let free = |name| options.get(name, "text", |value| value.as_str().map(words));
            let role =
                free("role")?.flatten().map(|role| role.to_lowercase().replace([' ', '-'], "_"));
            if let Some(role) = role.as_deref().filter(|role| !roles().any(|known| known == *role))
            {
                let known = landql_core::words::list(&Vec::from_iter(roles()), "and");
                self.context.note(format!(
                    "the role {role} is kept, but plays no part in answers; \
                    those that do are {known}"
                ));
            }
            let comment = Comment {
                text: match planner.constant(text)? {
                    Value::Null => None,
                    _ => words(&planner.string(text)?),
                },
                unit: free("unit")?.flatten(),
                category: free("category")?.flatten().map(|category| category.to_lowercase()),
                role,
            };
            Ok(transaction.comment(&table.text, stored.id, comment)?)
        })
    }

    /// A planner for long work whose result is then stored. Other writers go on meanwhile, so it
    /// only makes sure that storing will be allowed.
    fn before_storing(&self) -> Result<Planner<'_>> {
        self.session.existing()?;
        drop(self.session.begin(self.context)?);
        self.reader()
    }

    pub(super) fn analyze(&self, table: &Name, using: &[Name], options: &[Setting]) -> Result<()> {
        let (analysis, version) = verbs::analyze(&self.before_storing()?, table, using, options)?;
        self.write(|transaction, _| match transaction.info(&table.text) {
            Some(now) if now.version() == version => {
                Ok(transaction.store_analysis(&table.text, version, &analysis)?)
            }
            _ => Err(Error::invalid(format!("{} changed while it was being analysed", table.text))
                .help("run ANALYZE again")
                .at(table.span)),
        })
    }

    pub(super) fn create_model(&self, name: &Name, replace: bool, query: &Query) -> Result<()> {
        let may_store = |planner: &Planner| {
            let mut known = planner.snapshot.iter().flat_map(|snapshot| snapshot.models());
            match replace || !known.any(|known| name.is(known)) {
                true => Ok(()),
                false => Err(Error::invalid(format!("there is already a model {}", name.text))
                    .help("replace it with CREATE OR REPLACE MODEL")
                    .at(name.span)),
            }
        };
        let planner = self.before_storing()?;
        may_store(&planner)?;
        let model = StoredModel::train(&planner, query)?;
        self.write(|transaction, planner| {
            may_store(planner)?;
            Ok(transaction.store_model(&name.text, &model)?)
        })
    }

    pub(super) fn drop_model(&self, name: &Name, if_exists: bool) -> Result<()> {
        if if_exists && self.session.store.snapshot()?.is_none() {
            return Ok(());
        }
        self.session.existing()?;
        self.write(|transaction, planner| match transaction.drop_model(&name.text) || if_exists {
            true => Ok(()),
            false => Err(verbs::no_model(planner, name)),
        })
    }
}
