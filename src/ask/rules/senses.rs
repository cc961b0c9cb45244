//! Retags the single words whose meaning depends on their neighbours, so that later steps need not
//! know.

use super::places::is_state;
use super::sentence::{Sentence, Token};
use crate::ask::form::Test;
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// The variables of which more is better, and those of which it is worse.
const WELCOME: [&str; 3] = ["tree_cover", "forest", "ndvi"];
const UNWELCOME: [&str; 2] = ["impervious", "nightlights"];

/// A token in its sentence.
struct Spot<'a> {
    sentence: &'a Sentence,
    index: usize,
    token: &'a Token,
    /// The next token that is no filler.
    next: Option<&'a Token>,
}

pub(super) fn retag(sentence: &mut Sentence) {
    for index in (0..sentence.tokens.len()).rev() {
        let next = sentence.after(index, |_| true).map(|next| &sentence[next]);
        let spot = Spot { sentence, index, token: &sentence[index], next };
        let tag = (spot.measure().or_else(|| spot.threshold()))
            .or_else(|| spot.cue().map(Tag::Cue))
            .or_else(|| spot.is_idle().then_some(Tag::Filler))
            .or_else(|| spot.is_unusable().then_some(Tag::Unknown));
        if let Some(tag) = tag {
            sentence[index].tag = tag;
        }
    }
}

impl Spot<'_> {
    fn follows(&self, choices: &str) -> bool {
        self.index > 0 && self.sentence[self.index - 1].is(choices)
    }

    fn precedes(&self, choices: &str) -> bool {
        self.sentence.just_after(self.index, |next| next.is(choices)).is_some()
    }

    fn leads(&self, test: impl Fn(&Token) -> bool) -> bool {
        self.next.is_some_and(test)
    }

    fn has_word(&self, choices: &str) -> bool {
        self.sentence.has(|word| word.is(choices))
    }

    fn names_variable(&self) -> bool {
        self.sentence.has(|word| word.variable().is_some())
    }

    fn names_other_variable(&self) -> bool {
        self.sentence.has(|word| word.variable().is_some_and(|name| name != "distance"))
    }

    /// The amount or the variable that it stands for here.
    fn measure(&self) -> Option<Tag> {
        let Self { sentence, index, token, next } = *self;
        if token.is_cue(Cue::Near) && self.leads(|next| next.variable() == Some("open_water")) {
            return Some(Tag::measure("distance", Degree::Plain, false));
        }
        if token.is("tallest") && self.leads(Token::is_group) {
            return Some(Tag::measure("elevation", Degree::Superlative, true));
        }
        // "Is Ely level?"
        if token.is("level") && next.is_none() && !self.names_variable() {
            let place = sentence.before(index, Token::is_place);
            return place.map(|_| Tag::measure("slope", Degree::Plain, false));
        }

        // "The zone more urbanized".
        let is_only_one = sentence.all(|word| word.has_degree(Degree::Comparative)) == [index];
        if token.is("more less")
            && is_only_one
            && index > 1
            && sentence[index - 2].is("the")
            && sentence[index - 1].is_group()
            && !self.has_word("than")
            && !sentence.seeks_alike()
        {
            return Some(Tag::measure("", Degree::Superlative, token.is("more")));
        }

        let degree = match &token.folded[..] {
            "good" | "decent" | "poor" | "bad" => Degree::Plain,
            "better" | "worse" => Degree::Comparative,
            "best" | "worst" => Degree::Superlative,
            _ => return None,
        };
        Some(Tag::measure("", degree, token.is("good decent better best") == self.is_welcome()?))
    }

    /// Whether more is better of the variable beside it, if people agree on that.
    fn is_welcome(&self) -> Option<bool> {
        let Self { sentence, index, .. } = *self;
        let has_variable = |token: &Token| token.variable().is_some();
        let beside = sentence.after(index, has_variable).or(sentence.first(has_variable))?;
        let beside = sentence[beside].measure()?;
        let is_welcome = WELCOME.contains(&&beside.variable[..]);
        let is_valued = is_welcome || UNWELCOME.contains(&&beside.variable[..]);
        // "The best stargazing" has its end in the noun, and "best predicts" has none.
        let is_of_cue = sentence.has_cue(&[Cue::Relate])
            || (sentence.seeks_alike() && !self.leads(has_variable));
        (is_valued && !is_of_cue && beside.degree != Degree::Superlative)
            .then_some(is_welcome == beside.high)
    }

    /// The test of "tops 60 F" and "beats Boise", or the number of "the 45th parallel".
    fn threshold(&self) -> Option<Tag> {
        let token = self.token;
        if let Tag::Ordinal(number) = token.tag {
            return match &self.sentence.tokens.get(self.index + 1)?.folded[..] {
                "percentile" => Some(Tag::Number(number as f64, Some("percentile"))),
                "meridian" => Some(Tag::Number(-(number as f64), None)),
                "parallel" => Some(Tag::Number(number as f64, None)),
                _ => None,
            };
        }
        let passes_number = token.is("top tops beat beats clear clears crack break breaks pass hit hits")
            && self.leads(|next| matches!(next.tag, Tag::Number(_, Some(unit)) if unit != "%" || !token.is("top")));
        let passes_place = token.is("beat beats outdo")
            && self.leads(Token::is_place)
            && self.sentence.has(Token::is_group);
        let is_better = token.is("better") && self.precedes("than") && self.leads(Token::is_number);
        (passes_number || passes_place || is_better).then_some(Tag::Test(Test::Above))
    }

    fn cue(&self) -> Option<Cue> {
        let Self { sentence, index, token, .. } = *self;
        let leads_place = self.leads(Token::is_place);
        let is_anywhere =
            |word: &Token| word.is_group() || word.is_cue(Cue::Where) || word.is_cue(Cue::All);
        let is_graded = |word: &Token| word.measure().is_some() && !word.has_degree(Degree::Noun);
        let (cue, is_meant) = match &token.folded[..] {
            // "Anywhere but Ohio", and "the coldest state after Alaska".
            "but" => (
                Cue::Except,
                sentence.just_after(index, Token::is_place).is_some()
                    && (sentence.before(index, is_anywhere).is_some()
                        || self.follows("anything everywhere")),
            ),
            "after" => (
                Cue::Except,
                leads_place && sentence.has(|word| word.has_degree(Degree::Superlative)),
            ),
            // "What shares Tucson's climate?"
            "share" | "shares" => (
                Cue::Similar,
                (self.precedes("its their")
                    || self.leads(|next| next.is_place() && next.possessive))
                    && !self.precedes("of"),
            ),
            "character" | "look" | "feel" | "vibe" | "landscape" | "scenery" | "signature" => (
                Cue::Similar,
                self.precedes("of")
                    && leads_place
                    && sentence.is_led_by(index, "with has have share shares")
                    && sentence.before(index, is_anywhere).is_some(),
            ),
            // "Is Ely closer to Reno or to Elko, in its landscape?"
            "closer" | "closest" => (
                Cue::Similar,
                leads_place
                    && !self.has_word("than")
                    && !self.names_other_variable()
                    && self.has_word("landscape embedding embeddings character look looks"),
            ),
            "equal to" => (
                Cue::Similar,
                leads_place
                    && !self.follows("is")
                    && self.index > 0
                    && sentence[index - 1].is_group(),
            ),
            "minus" => (
                Cue::Compare,
                leads_place
                    && sentence.has_cue(&[Cue::Compare])
                    && sentence.all(Token::is_place).len() == 2,
            ),
            // Otherwise it is a slip for "tracts".
            "tracks" => (
                Cue::Relate,
                !self.follows("many which the of census all") || self.precedes("with"),
            ),
            // Rain falls in any year, but it "fell most since 2019" only by a change.
            "fall" | "falls" | "fell" => {
                (Cue::Fall, self.has_word("since") && self.names_variable())
            }
            "apart from" => (Cue::Compare, self.has_word("set sets")),
            // "Where does Ohio fall?", "How does it place among them?", "What percentile is it?"
            "where" => (
                Cue::Rank,
                leads_place
                    && self.precedes("does do would")
                    && self.has_word("fall come sit place fit"),
            ),
            "place" | "fare" | "come" => (
                Cue::Rank,
                self.precedes("among amongst")
                    && sentence.just_before(index, Token::is_place).is_some(),
            ),
            "percentile" => {
                (Cue::Rank, !token.is_filler() && sentence.is_led_by(index, "what which"))
            }
            // "What part of Albany is water?", and "Do most Alabama counties ...?"
            "part" => (
                Cue::Share,
                self.follows("what")
                    && leads_place
                    && self.names_variable()
                    && !sentence.has(is_graded),
            ),
            "most" => (
                Cue::Share,
                self.follows("do does is are")
                    && (leads_place || self.leads(Token::is_group))
                    && !sentence.is_led_by(index, "which what"),
            ),
            "total" | "no" => (
                Cue::Count,
                token.opens_clause && sentence.just_after(index, Token::is_group).is_some(),
            ),
            _ => return None,
        };
        is_meant.then_some(cue)
    }

    /// Whether it lacks here the meaning that the vocabulary gives it.
    fn is_idle(&self) -> bool {
        let Self { sentence, token, .. } = *self;
        let leads_degree = |degree| self.leads(|next| next.has_degree(degree));
        match (&token.tag, &token.folded[..]) {
            // "How many degrees warmer" counts nothing.
            (Tag::Cue(Cue::Count), _) => self.leads(|next| matches!(next.tag, Tag::Unit(_))),
            // "Falling below 4 degrees" is no change.
            (Tag::Cue(Cue::Rise | Cue::Fall), _) => {
                self.leads(|next| matches!(next.tag, Tag::Test(_)) && !next.is("over within"))
            }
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
            (_, "will") => self.has_word("if move moving i we you she he"),
            _ => false,
        }
    }

    /// "Isn't Reno drier?" and "Reno is not drier than Ely, is it?" get the same facts either way.
    fn denies_nothing(&self) -> bool {
        let Self { sentence, index, token, next } = *self;
        let is_tag = next.is_none() && (token.opens_clause || self.follows("or"));
        let is_claim = self.leads(|next| next.has_degree(Degree::Comparative))
            && sentence.all(Token::is_place).len() == 2
            && !sentence.has(Token::is_group)
            && !sentence.seeks_alike();
        // "No county gets over 30 inches" is answered by those that do.
        let denies_all = token.is("no none") && self.leads(Token::is_group) && !token.opens_clause;
        is_tag || is_claim || denies_all || (index == 0 && token.is("isnt arent doesnt dont wasnt"))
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

    /// Whether it asks here for something that no table measures.
    fn is_unusable(&self) -> bool {
        let sentence = self.sentence;
        match &self.token.folded[..] {
            "water" => self.has_word("use uses used supply") && !sentence.has(Token::is_group),
            // A town's "maximum temperature" is of a day.
            "max" | "maximum" | "min" | "minimum" | "peak" => {
                self.leads(|next| next.variable() == Some("temperature"))
                    && !sentence.has(|word| word.is_group() || word.place().is_some_and(is_state))
            }
            // "The counties named Washington", and "Is Salem in Oregon?"
            "named" | "called" => self.follows("counties towns cities places"),
            "in" => {
                sentence[0].is("is")
                    && self.index == 2
                    && sentence[1].is_place()
                    && sentence.tokens[3..].iter().all(|word| {
                        word.is_place() || word.is("the") || matches!(word.tag, Tag::Part(_))
                    })
            }
            // No table says how large a place is.
            "big" | "bigger" | "biggest" | "large" | "larger" | "largest" | "small" | "smaller"
            | "smallest" => {
                let sizes_rows = sentence
                    .just_after(self.index, |next| {
                        next.is_group() && next.tag != Tag::Group("year".into())
                    })
                    .is_some();
                let sizes_nothing = sentence.seeks_alike()
                    && !self
                        .leads(|next| next.variable().is_some() || matches!(next.tag, Tag::Cue(_)));
                sizes_rows || sizes_nothing
            }
            "area" => {
                self.follows("the total")
                    && self.precedes("of")
                    && self.leads(Token::is_place)
                    && !self.names_variable()
                    && !sentence.seeks_alike()
            }
            _ => false,
        }
    }
}
