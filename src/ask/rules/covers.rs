//! Takes the shares of land cover that are given in words: "mostly forest", "no cropland".

use super::comparisons::{beyond, opposite, take_negation};
use super::sentence::{Sentence, Token};
use crate::ask::form::{Condition, Form, Test};
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// A cover is most of a place from this share.
const MOSTLY: f64 = 50.0;

/// The variables of which a place may have none.
const COVERS: [&str; 7] =
    ["forest", "cropland", "open_water", "tree_cover", "developed", "impervious", "nightlights"];

/// "Mostly forest" is over half of it, and "no forest" none.
pub(super) fn take(sentence: &mut Sentence, form: &mut Form) {
    for index in sentence.all(|token| token.is_cue(Cue::Mostly) || token.is_cue(Cue::Not)) {
        let is_mostly = sentence[index].is_cue(Cue::Mostly);
        let is_none = sentence[index].is("no without lack lacks lacking")
            || sentence.just_after(index, |next| next.is("have contain")).is_some();
        let is_cover = |next: &Token| {
            next.variable().is_some()
                && (next.has_degree(Degree::Noun) || (is_mostly && next.has_degree(Degree::Plain)))
        };
        // "Is Ely mostly forest or farmland?" is answered by both shares.
        let picks_rows = sentence.has(Token::is_group) || sentence.seeks_alike();
        let Some(noun) =
            sentence.after(index, is_cover).filter(|_| picks_rows && (is_mostly || is_none))
        else {
            continue;
        };
        // A missing value is not 0.
        if sentence
            .just_after(noun, |next| next.is("value values data figure figures reading record"))
            .is_some()
        {
            continue;
        }
        let Tag::Measure(measure) = sentence.take(noun) else { continue };
        // With "no hills" or "no rain" a place has only little.
        if !is_mostly && !COVERS.contains(&&measure.variable[..]) {
            sentence[index].tag = Tag::measure(&measure.variable, Degree::Plain, false);
            continue;
        }
        sentence.take(index);
        let (test, value, unit) = match is_mostly {
            true if take_negation(sentence, index) => {
                (opposite(beyond(measure.high)), MOSTLY, Some("%".into()))
            }
            true => (beyond(measure.high), MOSTLY, Some("%".into())),
            false => (Test::Equal, 0.0, None),
        };
        form.conditions.push(Condition {
            variable: measure.variable,
            test,
            value: Some(value),
            unit,
            than: None,
        });
    }
}
