//! `CREATE PLACE` and `DROP PLACE`.

use landql_core::{Error, Place, Result};
use landql_geo::places;
use landql_grammar::ast::{self, Location};

use super::Runner;

impl Runner<'_> {
    pub(super) fn create_place(
        &self,
        written: &ast::Expr,
        replace: bool,
        at: &Location,
    ) -> Result<()> {
        self.write(|transaction, planner| {
            let name = planner.string(written)?.trim().to_owned();
            let point = planner.locate(at, None)?.point;
            if name.is_empty() {
                return Err(Error::invalid("a place needs a name").at(written.span));
            }

            let known = transaction.places_mut();
            if !replace && known.iter().any(|place| places::names(&name, place)) {
                return Err(Error::invalid(format!("there is already a place '{name}'"))
                    .help("move it with CREATE OR REPLACE PLACE")
                    .at(written.span));
            }
            known.retain(|place| !places::names(&name, place));
            known.push(Place { name, lon: point.lon, lat: point.lat });
            Ok(())
        })
    }

    pub(super) fn drop_place(&self, written: &ast::Expr) -> Result<()> {
        self.session.existing()?;
        self.write(|transaction, planner| {
            let name = planner.string(written)?;
            let known = transaction.places_mut();
            let Some(index) = known.iter().position(|place| places::names(&name, place)) else {
                let message = format!("you have made no place '{name}'");
                let names = known.iter().map(|place| place.name.as_str());
                return Err(Error::unknown(message, &name, names).at(written.span));
            };
            known.remove(index);
            Ok(())
        })
    }
}
