//! The terms that have no force beside some others, as "over" has none in "over the years".

use landql_core::words::numbered;

use super::Spot;
use crate::ask::form::Statistic;
use crate::ask::rules::sentence::Token;
use crate::ask::vocabulary::{Cue, Degree, Tag, tag_of};

/// What a number may be the name of.
const NUMBERED: &str = "table figure fig chapter slide page appendix section question q";

impl Spot<'_> {
    /// Whether it lacks here the meaning that the vocabulary gives it.
    pub(super) fn is_idle(&self) -> bool {
        let Self { sentence, token, .. } = *self;
        let leads_degree = |degree| self.leads(|next| next.has_degree(degree));
        match (&token.tag, &token.folded[..]) {
            // "How many degrees warmer" counts nothing.
            (Tag::Cue(Cue::Count), _) => self.leads(|next| matches!(next.tag, Tag::Unit(_))),
            // "How much rain is falling in a year?"
            (_, "falling") if self.has_word("much many") && !self.has_word("since by") => {
                sentence.has(|word| word.variable() == Some("precipitation"))
            }
            // "The spread, lowest to highest" is no ranking.
            (Tag::Cue(Cue::Ascending | Cue::Descending), _) => {
                sentence.has(|word| word.tag == Tag::Statistic(Statistic::Spread))
                    && !sentence.has(Token::is_group)
            }
            // "For table 2".
            (Tag::Number(..1000.0, None), _) if self.follows(NUMBERED) => true,
            // "A good 5 degrees", and the "how strong?" of a relation.
            (_, "good") => self.follows("a") && self.leads(Token::is_number),
            (_, "strong" | "weak") => self.follows("how") && self.next.is_none(),
            // "Falling below 4 degrees" is no change.
            (Tag::Cue(Cue::Rise | Cue::Fall), _) => {
                self.leads(|next| matches!(next.tag, Tag::Test(_)) && !next.is("over within"))
            }
            // "In Fahrenheit, not Celsius".
            (Tag::Unit(_), _) => self.follows("not"),
            (_, "not")
                if sentence
                    .just_after(self.index, |next| {
                        matches!(tag_of(&next.folded), Some(Tag::Unit(_)))
                    })
                    .is_some() =>
            {
                true
            }
            // "Axis A50" is one axis.
            (_, "axis" | "dimension") => sentence
                .just_after(self.index, |next| {
                    next.variable().is_some() && numbered(&next.folded, "a").is_some()
                })
                .is_some(),
            (Tag::Cue(Cue::Not), _) => self.denies_nothing(),
            (_, "within") if self.leads(Token::is_place) => true,
            (_, "within" | "over" | "reach" | "up to") => !self.tests_something(),
            // "State the median", "under crops" and "greenness exposure".
            (_, "state") => {
                self.precedes("the how what which whether")
                    && (token.opens_clause || self.follows("please kindly"))
            }
            (_, "under") => {
                self.sentence
                    .just_after(self.index, |next| {
                        matches!(
                            next.variable(),
                            Some("cropland" | "forest" | "tree_cover" | "impervious")
                        )
                    })
                    .is_some()
                    && self.index > 0
                    && sentence[self.index - 1].is_number()
            }
            (_, "avoid" | "escape") => !self.leads(|next| next.variable().is_some()),
            (_, "states") => {
                self.follows("the")
                    && sentence.is_led_by(self.index, "in")
                    && sentence.written(self.index, self.index) == "States"
            }
            (_, "enough") => sentence.has(Token::is_number),
            (_, "five") => self.precedes("boroughs"),
            (_, "exposure") => self.names_variable(),
            (_, "plus") => self.follows("than") || token.opens_clause,
            // Only the weather differs from day to day.
            (Tag::Cue(Cue::Now), _)
                if self.names_variable()
                    && !sentence.has(|word| word.is("than then") || word.is_cue(Cue::Compare)) =>
            {
                token.opens_clause && token.is("now")
                    || !sentence.has(|word| {
                        matches!(word.variable(), Some("temperature" | "precipitation"))
                    })
            }
            (_, "best") => sentence.seeks_alike(),
            (_, "well") => token.opens_clause || leads_degree(Degree::Plain),
            (_, "now") => token.opens_clause,
            (_, "when") => !self.precedes("did was were has is does"),
            (_, "getting" | "becoming") => !leads_degree(Degree::Comparative),
            // "East of longitude -90".
            (_, "longitude" | "latitude" | "lon" | "lat") => {
                self.follows("of") && self.leads(|next| matches!(next.tag, Tag::Number(..)))
            }
            // "If I move, how much warmer will it be?" is no forecast.
            // Nor is "Will Duluth be hilly?"
            (_, "will") => {
                self.has_word("if move moving i we you she he")
                    || sentence.has(|word| word.variable() == Some("slope"))
            }
            _ => false,
        }
    }

    /// "Isn't Reno drier?" and "Reno is not drier than Ely, is it?" get the same facts either way.
    fn denies_nothing(&self) -> bool {
        let Self { sentence, index, token, next } = *self;
        let is_tag = next.is_none() && (token.opens_clause || self.follows("or"));
        let is_claim = self.leads(|next| {
            next.has_degree(Degree::Comparative) || next.variable().is_some() && self.has_word("as")
        }) && sentence.all(Token::is_place).len() == 2
            && !sentence.has(Token::is_group)
            && !sentence.seeks_alike();
        // "No county gets over 30 inches" is answered by those that do.
        let denies_all = token.is("no none") && self.leads(Token::is_group) && !token.opens_clause;
        // "Yonkers isn't flat, is it?"
        let is_trait = self.leads(|next| next.has_degree(Degree::Plain))
            && sentence.just_before(index, Token::is_place).is_some()
            && token.is("isnt")
            && !sentence.names_rows()
            && !sentence.seeks_alike()
            && !sentence.has_cue(&[Cue::Share, Cue::Count])
            && !self.has_word("percent much");
        is_tag
            || is_claim
            || is_trait
            || denies_all
            || (index == 0 && token.is("isnt arent doesnt dont wasnt"))
    }

    /// As "over 5" and "over the Texas average" do, and "over the whole period" does not.
    fn tests_something(&self) -> bool {
        let is_average = |word: &Token| {
            matches!(word.tag, Tag::Statistic(_) | Tag::Home(_)) && !word.is("range")
        };
        let mut ahead = self.sentence.tokens[self.index + 1..].iter().take(3);
        self.leads(|next| matches!(next.tag, Tag::Number(..)))
            || self.precedes("that")
            || ahead.any(is_average)
            || self.sentence.has(|word| matches!(word.tag, Tag::Unit("km" | "miles")))
    }
}
