//! Reads a question into a form, by rules.
//!
//! The `tagger` gives every word a tag. Each later step takes the tags that it can use, and turns
//! them into fillers. Whatever is left at the end goes in the form as unused, so no word that bears
//! meaning is dropped in silence.

mod anchors;
mod background;
mod cast;
mod columns;
mod comparisons;
mod counterparts;
mod covers;
mod details;
mod idioms;
mod incidental;
mod measures;
mod mentions;
mod names;
mod numbers;
mod parts;
mod places;
mod prose;
mod relations;
mod senses;
mod sentence;
mod spelling;
mod subjects;
mod tagger;
mod thresholds;
mod want;
mod wishes;
mod years;

use landql_core::Result;

use super::form::Form;
use super::source::FactSource;

pub(crate) fn read(text: &str, source: &FactSource) -> Result<Form> {
    let mut form = Form::default();
    // Otherwise it would be Colorado.
    let text = &text.replace(" Co.", " County").replace(" Co, ", " County, ");
    let mut sentence = tagger::tag(text, source)?;
    if let Some(respelled) = spelling::correct(text, &sentence, &mut form.remarks) {
        sentence = tagger::tag(&respelled, source)?;
    }

    wishes::join_particles(&mut sentence);
    wishes::invert_complaints(&mut sentence);
    background::set_aside(&mut sentence, &mut form.remarks);
    incidental::pass_over(&mut sentence, &mut form.remarks);
    years::take(&mut sentence, &mut form, &source.layout.years);
    idioms::rewrite(&mut sentence);
    places::join_phrases(&mut sentence);
    subjects::name_crops(&mut sentence, &source.layout);
    subjects::name_vegetation(&mut sentence, &source.layout);
    measures::join_phrases(&mut sentence);
    thresholds::take(&mut sentence, &mut form, &source.layout);

    form.want = want::decide(&sentence, &form);
    subjects::refuse_hints(&mut sentence, &mut form);
    comparisons::take(&mut sentence, &mut form);
    cast::take_places(&mut sentence, &mut form);
    details::take(&mut sentence, &mut form);
    subjects::take(&mut sentence, &mut form, &source.layout);

    form.unused = sentence.unused();
    Ok(form)
}
