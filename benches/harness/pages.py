"""Markdown tables, and their places in the manual."""

import re
from collections.abc import Iterable, Sequence

from .bench import ROOT

Row = Sequence[object]


def markdown(header: Sequence[str], rows: Iterable[Row]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def replace(name: str, table: str) -> None:
    """Puts a table between `<!-- table NAME -->` and `<!-- end -->`, in each page that has them."""
    place = re.compile(rf"(<!-- table {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text, count = place.subn(lambda marks: f"{marks[1]}{table}\n{marks[2]}", page.read_text())
        if count:
            page.write_text(text)
