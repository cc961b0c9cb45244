//! The terminal symbols of the grammar: keywords, punctuation and classes of token.

/// Makes the enum, the list of keywords and the labels from one list, so that they cannot disagree.
/// Keywords must be sorted, as they are found by binary search.
macro_rules! symbols {
    (keywords: $($keyword:ident)*; others: $($other:ident $label:literal)*) => {
        /// What a token is to the parser. Keywords come first, so that they index [`KEYWORDS`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[allow(clippy::upper_case_acronyms, reason = "keywords read as they do in a statement")]
        pub(crate) enum Symbol {
            $($keyword,)*
            $($other,)*
        }

        /// Every word that the grammar gives a meaning, in upper case and sorted. Most of them
        /// also work as names.
        pub const KEYWORDS: &[&str] = &[$(stringify!($keyword)),*];

        const KEYWORD_SYMBOLS: &[Symbol] = &[$(Symbol::$keyword),*];

        impl Symbol {
            /// What an error message calls it.
            pub fn label(self) -> &'static str {
                match self {
                    $(Symbol::$keyword => stringify!($keyword),)*
                    $(Symbol::$other => $label,)*
                }
            }
        }
    };
}

symbols! {
    keywords:
    ADD AGREEMENT ALL ALPHAEARTH ALTER ANALYZE AND AS ASC ASK AT ATTENTION BETWEEN BOX BUFFER BY
    CASE CAST CHANGE CHECK CLUSTER COLUMN COMMENT COMPACT CONTROLLING CORRELATE CREATE DELETE DESC
    DESCRIBE DICTIONARY DIMENSIONS DISTINCT DOUBLE DROP ELSE END ESTIMATE EXACT EXCLUDE EXISTS
    EXPLAIN EXPORT FALSE FILTER FIRST FOR FROM GIVEN GROUP HAVING HOLD IF ILIKE IMPORT IMPORTANCE
    IN INDEX INNER INSERT INTERPRET INTO IS JOIN KEY KM LAST LEFT LIKE LIMIT MODEL MODELS NEAREST
    NOT NULL NULLS OF OFFSET ON OPTIONS OR ORDER OUT OUTER OVER PARTITION PLACE PLACES POINT
    POLYGON PRECISION PREDICT RENAME REPLACE ROWS SAMPLE SELECT SET SHARDS SHOW SIMILAR SITES
    SPREAD STABILITY TABLE TABLES THEN TO TRUE UNION UNLIKE UPDATE USING VALIDATE VALUES VARIABLES
    VECTOR VERSUS WHEN WHERE WITH WITHIN YEARS;
    others:
    Word "a name" QuotedName "a quoted name" Text "text in single quotes" Number "a number"
    Comment "a comment" Unclosed "an open quote or comment" Unknown "an unknown character"
    Comma "a comma" Dot "a dot" Semicolon "`;`" Question "`?`" Colons "`::`"
    Open "`(`" Close "`)`" OpenSquare "`[`" CloseSquare "`]`"
    Plus "`+`" Minus "`-`" Star "`*`" Slash "`/`" Slashes "`//`" Percent "`%`" Bars "`||`"
    Equal "`=`" NotEqual "`<>`" Less "`<`" LessOrEqual "`<=`" Greater "`>`" GreaterOrEqual "`>=`"
    Finish "the end of the statement"
}

impl Symbol {
    /// The keyword that `word` spells, or else [`Symbol::Word`].
    pub fn of_word(word: &str) -> Symbol {
        let upper = word.bytes().map(|byte| byte.to_ascii_uppercase());
        KEYWORDS
            .binary_search_by(|keyword| keyword.bytes().cmp(upper.clone()))
            .map_or(Symbol::Word, |index| KEYWORD_SYMBOLS[index])
    }

    /// Whether it is a bare word, be that a keyword or not.
    pub fn is_word(self) -> bool {
        // `Word` comes straight after the keywords.
        self as u8 <= Symbol::Word as u8
    }

    /// Whether it is a keyword that needs quotes to be a name, except after `AS` or a dot.
    #[rustfmt::skip]
    pub fn is_reserved(self) -> bool {
        use Symbol::*;
        matches!(
            self,
            AND | AS | BETWEEN | CASE | DISTINCT | ELSE | FALSE | FROM | HAVING | ILIKE | IN | INTO
                | IS | JOIN | LIKE | NOT | NULL | ON | OR | SELECT | THEN | TRUE | USING | WHEN
                | WHERE | WITH
        )
    }

    /// Whether it is the first word of an anchor.
    pub fn opens_anchor(self) -> bool {
        matches!(self, Symbol::POINT | Symbol::PLACE | Symbol::ROWS | Symbol::VECTOR)
    }
}

/// A set of keywords, cheap enough to update at every token.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct KeywordSet(u128);

const _: () = assert!(KEYWORDS.len() <= u128::BITS as usize);

impl KeywordSet {
    /// This set and the keywords among `symbols`.
    pub fn with(self, symbols: &[Symbol]) -> KeywordSet {
        let mut bits = self.0;
        for &symbol in symbols {
            let index = symbol as usize;
            if index < KEYWORDS.len() {
                bits |= 1 << index;
            }
        }
        KeywordSet(bits)
    }

    pub fn words(self) -> impl Iterator<Item = &'static str> {
        (0..KEYWORDS.len())
            .filter(move |index| self.0 >> index & 1 == 1)
            .map(|index| KEYWORDS[index])
    }
}
