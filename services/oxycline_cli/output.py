"""CSV on standard output."""

import csv
import sys
from collections.abc import Iterable

import numpy as np

from oxycline import times
from oxycline.arrays import Arrays


def print_csv(tables: Iterable[Arrays]) -> int:
    """Print tables with the same columns under one header. Returns the number of rows."""
    writer, count = csv.writer(sys.stdout, lineterminator="\n"), 0
    for number, table in enumerate(tables):
        if number == 0:
            writer.writerow(table)
        columns = [_text(name, column) for name, column in table.items()]
        writer.writerows(zip(*columns, strict=True))
        count += len(columns[0])
    return count


def _text(name: str, column: np.ndarray) -> list[str]:
    if column.dtype.kind in "OU":
        return column.tolist()
    # Times, depths and many values repeat, so each is formatted once.
    unique, inverse = np.unique(column, return_inverse=True)
    if name in ("time", "issued"):
        texts = [times.iso(stamp) for stamp in unique.tolist()]
    else:
        digits = ".7g" if column.dtype == np.float32 else ".10g"
        texts = ["" if number != number else format(number, digits) for number in unique.tolist()]
    return np.array(texts, object)[inverse].tolist()
