//! Says how alike the embeddings of named places are.

use landql_core::Result;
use landql_core::words::list;

use super::site::in_full;
use crate::ask::question::Subject;
use crate::ask::source::{FactSource, of_year, where_clause};

/// How like the first place each of the others is.
pub(super) fn of_first(subjects: &[Subject], source: &FactSource) -> Result<Vec<String>> {
    let (first, others) = subjects.split_first().expect("there are several");
    let mean = |subject: &Subject| format!("(SELECT avg(embedding) {})", subject.rows(source));
    let name = |subject: &Subject| match subjects.iter().all(|other| other.year == subject.year) {
        true => subject.short.clone(),
        false => in_full(subject),
    };

    let mut found = Vec::new();
    for other in others {
        let rows = source.run(&format!(
            "SELECT cosine({}, {}) AS similarity",
            mean(first),
            mean(other)
        ))?;
        found.extend(rows[0].number("similarity").map(|similarity| (similarity, other)));
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let Some(&(similarity, best)) = found.first() else { return Ok(Vec::new()) };

    let mut sentences = Vec::new();
    if found.len() > 1 {
        let named =
            |&(similarity, other): &(f64, &Subject)| format!("{} ({similarity:.3})", name(other));
        let rest: Vec<_> = found[1..].iter().map(named).collect();
        let (first, best) = (name(first), named(&found[0]));
        sentences.push(format!("The most like {first} is {best}, then {}.", list(&rest, "and")));
    }

    // The margin keeps the other place from counting as closer than itself.
    let rows = source.run(&format!(
        "SELECT avg(CASE WHEN cosine(embedding, {}) > {:.6} THEN 100 ELSE 0 END) AS closer FROM {}{}",
        mean(first),
        similarity + 1e-6,
        source.quoted(),
        where_clause([of_year(best.year)])
    ))?;
    let (verdict, share) = match rows[0].number("closer").unwrap_or(50.0) {
        ..1.0 => ("very alike", "under 1%".into()),
        closer @ ..5.0 => ("very alike", format!("only {closer:.0}%")),
        closer @ ..25.0 => ("somewhat alike", format!("{closer:.0}%")),
        closer => ("unalike", format!("{closer:.0}%")),
    };
    let (a, b) = (name(first), name(best));
    sentences.push(format!(
        "For this table {a} and {b} look {verdict}: their similarity is {similarity:.3}, and \
         {share} of the table is more like {a} than {b} is."
    ));
    Ok(sentences)
}
