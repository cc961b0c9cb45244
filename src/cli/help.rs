//! `.help`. Its text is `help.txt`, in which a line `## name` starts each topic.

const TEXT: &str = include_str!("help.txt");

/// Each topic's name and text.
fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    TEXT.split("\n## ").skip(1).filter_map(|section| section.split_once('\n'))
}

pub(super) fn topics() -> impl Iterator<Item = &'static str> {
    sections().map(|(name, _)| name.trim())
}

/// The help on a topic, or the overview for none.
pub(super) fn on(topic: &str) -> Result<&'static str, String> {
    let Some(word) = topic.split_whitespace().next() else {
        return Ok(TEXT.split("\n## ").next().unwrap_or_default().trim_end());
    };
    match sections().find(|(name, _)| name.trim().eq_ignore_ascii_case(word)) {
        Some((_, text)) => Ok(text.trim_end()),
        None => {
            let topics: Vec<_> = topics().collect();
            Err(format!("there is no help on {topic}; the topics are {}", topics.join(", ")))
        }
    }
}
