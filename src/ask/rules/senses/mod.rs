//! Retags the single words whose meaning depends on their neighbours, so that later steps need not
//! know.

mod cues;
mod idle;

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
        if token.is("moisture")
            && self.has_word("get gets receive receives")
            && !self.has_word("soil")
        {
            return Some(Tag::noun("precipitation"));
        }
        // "The icebox of Minnesota" is its coldest place.
        if token.is("icebox freezer fridge furnace oven sauna")
            && self.follows("the")
            && self.precedes("of")
        {
            let is_hot = token.is("furnace oven sauna");
            return Some(Tag::measure("temperature", Degree::Superlative, is_hot));
        }
        // In "barest, tree-wise" the noun says of what.
        let is_basis = |noun: usize| {
            sentence.just_after(noun, |next| next.is("wise")).is_some()
                || sentence.is_led_by(noun, "terms")
        };
        if let Some(own) =
            token.measure().filter(|own| own.variable == "ndvi" && own.degree != Degree::Noun)
            && sentence
                .all(|word| matches!(word.variable(), Some("tree_cover" | "forest")))
                .into_iter()
                .any(is_basis)
        {
            return Some(Tag::measure("", own.degree, own.high));
        }
        if token.is("town city") && self.follows("mostly") {
            return Some(Tag::noun("developed"));
        }
        if token.is("dryness aridity") && sentence.has_cue(&[Cue::Relate]) {
            return Some(Tag::noun("precipitation"));
        }
        if token.is("quietest calmest") && sentence.has_cue(&[Cue::Change]) {
            return Some(Tag::measure("", Degree::Superlative, false));
        }
        // "Does it dry out as you go west?" is of places, and not of years.
        if sentence.has(|word| matches!(word.variable(), Some("latitude" | "longitude"))) {
            let comparative = |name, high| Some(Tag::measure(name, Degree::Comparative, high));
            match &token.folded[..] {
                "dry out" | "drying out" => return comparative("precipitation", false),
                "warmed up" | "heating up" => return comparative("temperature", true),
                _ => {}
            }
        }
        // Mean annual precipitation.
        if sentence.written(index, index) == "MAP" && sentence.text.contains(char::is_lowercase) {
            return Some(Tag::noun("precipitation"));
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
        // "North of 50 inches", and "350 mm tops".
        let is_amount = |word: &Token| matches!(word.tag, Tag::Number(_, Some(unit)) if !["degrees", "km", "miles"].contains(&unit));
        if token.is("north south") && self.precedes("of") && self.leads(is_amount) {
            return Some(Tag::Test(if token.is("north") { Test::Above } else { Test::Below }));
        }
        if token.is("tops max")
            && self.next.is_none()
            && self.sentence.before(self.index, is_amount).is_some()
        {
            return Some(Tag::TestAfter(Test::AtMost));
        }
        let passes_number = token.is("top tops beat beats clear clears crack break breaks pass hit hits")
            && self.leads(|next| matches!(next.tag, Tag::Number(_, Some(unit)) if unit != "%" || !token.is("top")));
        let passes_place = token.is("beat beats outdo")
            && self.leads(Token::is_place)
            && self.sentence.has(Token::is_group);
        let is_better = token.is("better") && self.precedes("than") && self.leads(Token::is_number);
        (passes_number || passes_place || is_better).then_some(Tag::Test(Test::Above))
    }

    /// Whether it asks here for something that no table measures.
    fn is_unusable(&self) -> bool {
        let sentence = self.sentence;
        match &self.token.folded[..] {
            "water" => self.has_word("use uses used supply") && !sentence.has(Token::is_group),
            // "What makes Yuma so hot?" asks why.
            "makes" | "make" | "keeps" => self.follows("what") && self.has_word("so such"),
            // A hazard's indicators say nothing of how things stand today.
            "currently" | "current" | "presently" | "moment" => {
                sentence.has(|word| matches!(word.tag, Tag::Topic("drought" | "flood_risk")))
            }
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
            // A list is not summed up: "the average of the ten wettest".
            "average" | "mean" | "median" => {
                let is_list = |next: &Token| {
                    next.is("top bottom") || matches!(next.tag, Tag::Number(_, None))
                };
                self.precedes("of for across")
                    && self.leads(is_list)
                    && sentence.has(|word| word.has_degree(Degree::Superlative))
            }
            // The weather is not known by night.
            "at night" | "night" | "nights" | "nighttime" | "night time" | "after dark" => {
                self.token.is_filler()
                    && sentence.has(|word| {
                        matches!(word.variable(), Some("temperature" | "precipitation"))
                    })
                    && !sentence.has(|word| word.variable() == Some("nightlights"))
            }
            // Rows are not tested for "more forest than cropland".
            "than" => {
                sentence.names_rows()
                    && sentence
                        .just_after(self.index, |next| next.has_degree(Degree::Noun))
                        .is_some()
            }
            // A share of the ground counts no lakes or buildings, and names none.
            "lake" | "lakes" | "river" | "rivers" | "pond" | "ponds" | "building" | "buildings" => {
                self.index > 0
                    && (self.follows("which what biggest largest green")
                        || (self.token.is("buildings") && self.has_word("high higher highest"))
                        || sentence[self.index - 1].is_cue(Cue::Count))
            }
            // "On the Missouri" is a river.
            _ if self.token.place().is_some_and(is_state) => {
                self.follows("the")
                    && self.index > 1
                    && sentence[self.index - 2].is("on along")
                    && sentence
                        .just_after(self.index, |next| !next.is_filler() || next.is("side"))
                        .is_none()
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
