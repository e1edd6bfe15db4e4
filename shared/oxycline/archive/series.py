"""One folder of Parquet files that part time between them, so that a row has exactly one place.

A file holds the rows from the time in its name up to the next file's, or to the end of that month. A write merges
into the file and replaces it. No row ever moves, so no reader sees one twice, even in the middle of a crash.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from oxycline.archive.files import Files
from oxycline.errors import Unavailable, UserError
from oxycline.times import DAY

FORMAT = 1
_NAME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d\.\d{6})Z\.parquet")


@dataclass(frozen=True)
class Layout:
    key: tuple[str, ...]
    """Of rows alike in these columns the last written stands. The first is the time that places a row."""
    full: int = 100_000
    """Once a file has this many rows, later times start a new one. That bounds the cost of a live write."""
    grain: int = DAY
    """A first file starts on a multiple of this, so that rows sent newest first do not each make one."""


def stamps(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.int64()).to_numpy()


def _month_end(time: int) -> int:
    return int((np.datetime64(time, "us").astype("M8[M]") + np.timedelta64(1, "M")).astype("M8[us]").astype(np.int64))


def parse(path: str, data: bytes) -> pa.Table:
    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise Unavailable(f"the archive's {path} is damaged; restore it or move it away") from error
    if int((table.schema.metadata or {}).get(b"oxycline_format", FORMAT)) > FORMAT:
        raise UserError(f"the archive's {path} was written by a newer Oxycline")
    return table


class Series:
    def __init__(self, files: Files, folder: str, layout: Layout) -> None:
        self._files, self._folder, self._layout = files, folder, layout

    def _path(self, start: int) -> str:
        return f"{self._folder}/{str(np.datetime64(start, 'us')).replace(':', '')}Z.parquet"

    def starts(self) -> list[int]:
        named = filter(None, map(_NAME.fullmatch, self._files.names(self._folder)))
        return [int(np.datetime64(":".join(name.groups()), "us").astype(np.int64)) for name in named]

    def _spans(self) -> list[tuple[int, int]]:
        starts = self.starts()
        return [(start, min([_month_end(start), *starts[at : at + 1]])) for at, start in enumerate(starts, 1)]

    def _times(self, table: pa.Table) -> np.ndarray:
        return stamps(table[self._layout.key[0]])

    # S3 is asked for a file's size and then for its bytes, and the file may be replaced in between.
    @retry(retry=retry_if_exception_type(Unavailable), stop=stop_after_attempt(2), reraise=True)
    def _load(self, start: int) -> pa.Table | None:
        if (data := self._files.read(self._path(start))) is None:
            return None
        return parse(self._path(start), data)

    def _save(self, start: int, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        table = table.replace_schema_metadata({"oxycline_format": str(FORMAT)})
        pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
        self._files.write(self._path(start), sink.getvalue().to_pybytes())

    def upsert(self, table: pa.Table, check: Callable[[], None] = lambda: None) -> None:
        """One writer at a time. `check` is called before each file is replaced, and raises to prevent it."""
        table, starts = self._latest(table), self.starts()
        while len(table):
            time = self._times(table)
            first = int(time[0])
            at = bisect_right(starts, first)
            end = min([_month_end(first), *starts[at : at + 1]])
            start, old = first - first % self._layout.grain, None
            if at and _month_end(starts[at - 1]) > first:
                start, old = starts[at - 1], self._load(starts[at - 1])
            if old is not None and len(old) >= self._layout.full:
                if first > (last := int(self._times(old)[-1])):
                    start, old = last + 1, None
                else:
                    end = last + 1
            count = int(np.searchsorted(time, end))
            if count > self._layout.full:
                count = int(np.searchsorted(time, time[self._layout.full - 1], side="right"))
            new, table = table.slice(0, count), table.slice(count)
            merged = new if old is None else self._latest(concatenate([old, new]))
            check()
            self._save(start, merged)
            starts = sorted({*starts, start})

    def _latest(self, table: pa.Table) -> pa.Table:
        """One row for each key, in time order."""
        keys = table.select(self._layout.key).append_column("row", pa.array(np.arange(len(table))))
        last = keys.group_by(self._layout.key, use_threads=False).aggregate([("row", "max")])
        return table.take(last.sort_by([(name, "ascending") for name in self._layout.key])["row_max"])

    def tables(
        self, start: int | None = None, end: int | None = None, *, newest_first: bool = False
    ) -> Iterator[pa.Table]:
        """The rows from `start` up to, but not including, `end`, a file at a time."""
        spans = self._spans()
        for first, following in reversed(spans) if newest_first else spans:
            if (end is not None and first >= end) or (start is not None and following <= start):
                continue
            if (table := self._load(first)) is not None:
                time = self._times(table)
                low = 0 if start is None else int(np.searchsorted(time, start))
                high = len(time) if end is None else int(np.searchsorted(time, end))
                if high > low:
                    yield table.slice(low, high - low)

    def newest(self, before: int) -> int | None:
        return next((int(self._times(table)[-1]) for table in self.tables(end=before, newest_first=True)), None)

    def paths_before(self, time: int) -> list[str]:
        """The files whose span ends by then."""
        return [self._path(start) for start, end in self._spans() if end <= time]


def concatenate(tables: list[pa.Table]) -> pa.Table:
    """Columns that only some of them have are filled with nulls."""
    return pa.concat_tables(tables, promote_options="default")
