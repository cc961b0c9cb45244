//! Settles the places that a question is about, as against those that it only searches.

use landql_core::{Error, Result};

use super::Question;
use super::locate::Location;
use super::places::{self, Purpose};
use super::region::{Level, Region};
use super::scope::Scope;
use super::subject::Subject;
use crate::ask::form::{Form, Place, Want};
use crate::ask::layout::plural;
use crate::ask::source::{FactSource, any_of};

impl Question {
    pub(super) fn take_subjects(&mut self, form: &Form, source: &FactSource) -> Result<()> {
        let mut locations = Vec::new();
        for place in &form.places {
            locations.push(places::locate(place, Purpose::Describe, source)?);
        }
        if self.is_about_places(form) {
            narrow_to_cities(form, &mut locations, source)?;
            self.leave_out(form, &mut locations, source)?;
        }

        // With no place, the rows that pass are described.
        if self.want == Want::Describe && locations.is_empty() {
            // No one asks for a profile of all that is outside Georgia.
            let is_aimless = self.is_broad && self.scope.within.is_empty();
            let mut region =
                self.scope.region().filter(|_| !(is_aimless && self.filters.all.is_empty()));
            if !self.filters.all.is_empty() {
                let filters = std::mem::take(&mut self.filters);
                let rows = plural(source.layout.row_noun);
                let name = format!("the {rows}{}{}", self.scope.phrase(), filters.phrase());
                region = Some(
                    region.unwrap_or_else(Region::whole_table).narrowed(name, filters.condition()),
                );
            }
            locations.extend(region.map(Location::Area));
            self.scope = Scope { year: self.scope.year, ..Scope::default() };
        }

        let needed = match self.want {
            Want::Compare => 2,
            Want::Describe | Want::Similar | Want::Change => 1,
            Want::Rank | Want::Count | Want::Relate => 0,
        };
        if locations.len() < needed {
            let lacking =
                if locations.is_empty() { "no place" } else { "only one place to compare" };
            return Err(Error::invalid(format!("the question names {lacking}")));
        }

        let year = if self.since.is_some() {
            self.scope.year.filter(|_| form.year.is_some())
        } else {
            form.year
        };
        let mut years: Vec<_> = form.places.iter().map(|place| place.year.or(year)).collect();
        years.resize(locations.len(), year);
        self.subjects = Subject::all(&locations, &years, source)?;
        if let Some(since) = form.since {
            for subject in &self.subjects {
                subject.require_year(since, source)?;
            }
        }
        if let (None, Some(first), None) =
            (form.year, self.subjects.first(), form.places.first().and_then(|place| place.year))
        {
            self.scope.year = first.year;
        }
        Ok(())
    }

    /// Takes out of each area what the question excepts, and out of "the rest" the other places.
    fn leave_out(
        &self,
        form: &Form,
        locations: &mut [Location],
        source: &FactSource,
    ) -> Result<()> {
        let is_rest = |index: usize| places::has_part(&form.places[index], "rest");
        let mut others = Vec::new();
        if (0..locations.len()).any(is_rest) {
            for index in (0..locations.len()).filter(|&index| !is_rest(index)) {
                let whole = Subject::new(&locations[index], None, source)?.whole();
                others.push(format!("NOT ({whole})"));
            }
        }

        let Scope { within, except, .. } = &self.scope;
        if !locations.is_empty() && !within.is_empty() {
            return Err(Error::invalid(format!(
                "ASK cannot use 'in {}' in this kind of question",
                within[0].short
            )));
        }
        for (index, location) in locations.iter_mut().enumerate() {
            let Location::Area(region) = location else { continue };
            if is_rest(index) && !others.is_empty() {
                *region = region
                    .clone()
                    .narrowed(format!("the rest of {}", region.short), others.join(" AND "));
            }
            // In "Chicago against Illinois except Chicago", the city keeps its own rows.
            let less = Scope { within: vec![region.clone()], ..self.scope.clone() }.region();
            if let Some(less) = less.filter(|_| !except.is_empty())
                && (form.places.len() == 1 || less.has_rows(source)?)
            {
                *region = less;
            }
        }
        if !except.is_empty()
            && !locations.is_empty()
            && locations.iter().all(|found| matches!(found, Location::Point { .. }))
        {
            return Err(Error::invalid(format!(
                "ASK cannot leave {} out of one site",
                except[0].short
            )));
        }
        Ok(())
    }
}

/// Against a town of its own metro area, "Hartford" is the city and not the whole of that area.
fn narrow_to_cities(form: &Form, locations: &mut [Location], source: &FactSource) -> Result<()> {
    let is_bare = |index: &usize| form.places[*index].part.is_none();
    let bare: Vec<_> = (0..locations.len()).filter(is_bare).collect();
    let towns = bare.iter().filter_map(|&index| match &locations[index] {
        Location::Area(town) if town.level == Level::Other && town.hub.is_some() => {
            Some(town.condition.clone())
        }
        _ => None,
    });
    let towns = any_of(towns);

    for index in bare.into_iter().filter(|_| !towns.is_empty()) {
        if let Location::Area(metro) = &locations[index]
            && metro.level == Level::Metro
            && metro.clone().narrowed(String::new(), towns.clone()).has_rows(source)?
        {
            let city = Place { part: Some("city".into()), ..form.places[index].clone() };
            locations[index] = places::locate(&city, Purpose::Describe, source)?;
        }
    }
    Ok(())
}
