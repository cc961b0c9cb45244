"""The one exception."""


class Error(Exception):
    """A statement, a search or an insert failed. It prints with the place underlined.

    Attributes:
        kind: "syntax", "invalid", "data", "io", "damaged", "conflict", "cancelled", "endpoint"
            or "reply".
        message: What went wrong, in one sentence.
        help: What to do about it, if that is known.
        span: Where the part at fault starts and ends in the statement's text, if one is.
    """

    __module__ = "landql"

    def __init__(
        self,
        shown: str,
        kind: str = "invalid",
        message: str | None = None,
        help: str | None = None,
        span: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(shown)
        self.kind = kind
        self.message = message or shown
        self.help = help
        self.span = span
