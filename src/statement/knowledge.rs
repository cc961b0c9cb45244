//! The statements that store what is known about a table: comments, analyses and models.

use landql_grammar::ast::{self, Name, Query, Setting};
use landql_storage::Comment;

use super::Runner;
use crate::plan::Options;
use crate::variables::roles;
use crate::{Error, Result, Value};

impl Runner<'_> {
    pub(super) fn comment(
        &self,
        table: &Name,
        column: &Name,
        text: &ast::Expr,
        options: &[Setting],
    ) -> Result<()> {
        self.database.existing()?;
        self.write(|transaction, planner| {
            let missing = || planner.no_table(&table.text).at(table.span);
            let info = transaction.info(&table.text).ok_or_else(missing)?;
            let stored = info.column(&column.text).ok_or_else(|| {
                let message = format!("{} has no column {}", info.name, column.text);
                let known = info.columns.iter().map(|column| column.name.as_str());
                Error::unknown(message, &column.text, known).at(column.span)
            })?;
            let options = Options::new(planner, options, &["unit", "category", "role"])?;
            let words = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
            let free = |name| options.get(name, "text", |value| value.as_str().map(words));
            let role = free("role")?.flatten().map(|role| role.to_lowercase().replace([' ', '-'], "_"));
            if let Some(role) = role.as_deref().filter(|role| !roles().any(|known| known == *role)) {
                let known = crate::error::list(&Vec::from_iter(roles()), "and");
                self.context.note(format!("the role {role} is kept, but plays no part in answers; those that do are {known}"));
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

    pub(super) fn analyze(&self, _: &Name, _: &[Name], _: &[Setting]) -> Result<()> {
        Err(Error::invalid("ANALYZE is not built"))
    }

    pub(super) fn create_model(&self, _: &Name, _: bool, _: &Query) -> Result<()> {
        Err(Error::invalid("CREATE MODEL is not built"))
    }

    pub(super) fn drop_model(&self, _: &Name, _: bool) -> Result<()> {
        Err(Error::invalid("DROP MODEL is not built"))
    }
}
