"""The refusal of a table, and wording that its messages share."""


class TableError(ValueError):
    """A table cannot be used as asked. The message is one line, with the cause and the way out."""


def quote(text: str) -> str:
    """A user's text on one short line, without control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
