"""The rows of a web page's tables, which is how In-Situ's VuSitu exports an Aqua TROLL's log."""

import re
from html.parser import HTMLParser

from oxycline.readers.sections import Row


def is_html(text: str) -> bool:
    return re.match(r"(?i)\s*<(!doctype html|html|table)\b", text) is not None


def rows(text: str) -> list[Row]:
    (page := _Page()).feed(text)
    return [(line, [" ".join("".join(cell).split()) for cell in cells]) for line, cells in page.rows]


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[int, list[list[str]]]] = []
        self._cell: list[str] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.rows.append((self.getpos()[0], []))
        elif tag in ("td", "th") and self.rows:
            self._cell = []
            self.rows[-1][1].append(self._cell)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self._cell.append(data)
