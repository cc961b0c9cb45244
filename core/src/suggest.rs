//! "Did you mean": names and keywords that are close to what was typed.

/// Edit distance is quadratic, and nobody mistypes a name longer than this by hand.
const LONGEST_TYPO: usize = 256;

/// Up to three of `candidates` that `name` may have meant, best first: the same in another case,
/// a typo, or a part of a longer name. Equally good ones keep their order.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let name = name.to_lowercase();
    let mut ranked: Vec<_> = candidates
        .into_iter()
        .filter_map(|candidate| Some((remoteness(&name, &candidate.to_lowercase())?, candidate)))
        .collect();
    ranked.sort_by_key(|&(remoteness, _)| remoteness);

    let mut best = Vec::new();
    for (_, candidate) in ranked {
        if best.len() < 3 && !best.contains(&candidate) {
            best.push(candidate);
        }
    }
    best
}

/// The keyword that `word` is a typo of. Parts do not count: too many names hold `IN` or `OR`.
pub fn misspelt(word: &str, keywords: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let word = word.to_ascii_uppercase();
    let typos = keywords.filter_map(|keyword| Some((typos(&word, keyword)?, keyword)));
    typos.filter(|&(count, _)| count > 0).min().map(|(_, keyword)| keyword)
}

/// A rank for how unlike two names are, or nothing if one does not suggest the other. From the
/// best: at most one typo; a prefix; more typos; a substring; a typo of one word of the candidate.
fn remoteness(name: &str, candidate: &str) -> Option<usize> {
    let typos = typos(name, candidate);
    let (short, long) =
        if name.len() <= candidate.len() { (name, candidate) } else { (candidate, name) };
    let letters = short.chars().count();
    match typos {
        Some(count @ (0 | 1)) => Some(count),
        _ if letters >= 3 && long.starts_with(short) => Some(2),
        Some(count) => Some(count + 1),
        None if letters >= 3 && long.contains(short) => Some(5),
        None if letters >= 4 => {
            candidate.split('_').filter_map(|part| self::typos(name, part)).min().map(|n| n + 6)
        }
        None => None,
    }
}

/// How many edits and swaps part two words, if that is at most three and a third of the longer.
fn typos(a: &str, b: &str) -> Option<usize> {
    if a.len().max(b.len()) > LONGEST_TYPO {
        return None;
    }
    let allowed = (a.chars().count().max(b.chars().count()) / 3).min(3);
    Some(strsim::osa_distance(a, b)).filter(|&count| count <= allowed)
}
