//! `.help`. Its text is `help.txt`, in which a line `## name` starts each topic.

const TEXT: &str = include_str!("help.txt");

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    TEXT.split("\n## ").skip(1).filter_map(|section| section.split_once('\n'))
}

pub(super) fn topics() -> impl Iterator<Item = &'static str> {
    sections().map(|section| section.0.trim())
}

/// The help on a topic, or the overview for none.
pub(super) fn on(topic: &str) -> Result<&'static str, String> {
    let word = topic.split_whitespace().next().unwrap_or_default();
    let overview = TEXT.split("\n## ").next().filter(|_| word.is_empty());
    let found = overview.or_else(|| {
        sections()
            .find(|section| section.0.trim().eq_ignore_ascii_case(word))
            .map(|section| section.1)
    });
    found.map(str::trim_end).ok_or_else(|| {
        format!(
            "there is no help on {topic}; the topics are {}",
            Vec::from_iter(topics()).join(", ")
        )
    })
}
