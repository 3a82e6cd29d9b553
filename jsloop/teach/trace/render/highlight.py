"""Source code as HTML, line by line."""

import html
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String

_CLASSES: tuple[tuple[Any, str], ...] = (
    (Keyword, "k"), (Operator.Word, "k"), (String, "s"), (Number, "n"), (Comment, "c"),
    (Name.Function, "f"), (Name.Class, "f"), (Name.Decorator, "f"), (Name.Builtin, "b"),
)  # fmt: skip


def highlighted_lines(source: str, language: str = "python") -> list[str]:
    """Each line as escaped HTML, with a span of a one-letter class around each coloured token."""
    lines = [""]
    for token, text in get_lexer_by_name(language, stripnl=False).get_tokens(source):
        name = next((name for kind, name in _CLASSES if token in kind), None)
        for position, piece in enumerate(html.escape(text, quote=False).split("\n")):
            if position:
                lines.append("")
            lines[-1] += f'<span class="{name}">{piece}</span>' if name and piece else piece
    return lines[:-1]
