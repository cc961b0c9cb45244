//! The words that shape a question only beside some others, as "but" does in "anywhere but Ohio".

use super::Spot;
use crate::ask::rules::relations::EMBEDDING;
use crate::ask::rules::sentence::Token;
use crate::ask::vocabulary::{Cue, Degree};

impl Spot<'_> {
    pub(super) fn cue(&self) -> Option<Cue> {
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
            // "Does Bozeman look different now?"
            "different" => (
                Cue::Change,
                self.follows("look looks looked")
                    && sentence.all(Token::is_place).len() == 1
                    && !sentence.names_rows()
                    && !leads_place,
            ),
            // "Is greenness a good proxy for canopy?"
            "stand in" | "proxy" | "substitute" | "surrogate" => {
                (Cue::Relate, self.precedes("for") && self.leads(|next| next.variable().is_some()))
            }
            "recover" | "recovered" => {
                (Cue::Relate, self.has_word(EMBEDDING) && self.names_variable())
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
                (self.precedes("among amongst")
                    || token.is("place")
                        && self.has_word("where")
                        && self.has_word("does did would"))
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
                self.follows("do does is are say that true")
                    && (leads_place || self.leads(Token::is_group))
                    && !sentence.is_led_by(index, "which what")
                    && !sentence.has_cue(&[Cue::Where]),
            ),
            "total" | "no" => (
                Cue::Count,
                token.opens_clause && sentence.just_after(index, Token::is_group).is_some(),
            ),
            _ => return None,
        };
        is_meant.then_some(cue)
    }
}
