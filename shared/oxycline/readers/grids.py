"""Downloaded grid and mooring files: NetCDF, GRIB, or a ZIP of them. Their bytes tell which, not their names."""

import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from oxycline.errors import UserError
from oxycline.readers.base import Hints, Parsed

MAX_CELL_KM = 30.0
"""Every point of a quarter-degree grid is within 20 km of a cell's centre."""
MAX_MEMBERS = 1000
MAX_UNPACKED_BYTES = 8 * 2**30
NEEDS_EXTRA = "this needs the grids extra: pip install 'oxycline[grids]'"

_MAGIC = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF", b"GRIB")


def is_grid(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"GRIB"):
        return start[7:] in (b"\x01", b"\x02")
    if not start.startswith(b"PK\x03\x04"):
        return start.startswith(_MAGIC)
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_members(archive))
    except (zipfile.BadZipFile, RuntimeError):
        return False


def read_grid(path: Path, hints: Hints, max_km: float = MAX_CELL_KM) -> Parsed:
    """The readings at the wet cell nearest to the hints' position, which a file of one place does not need."""
    try:
        from oxycline.readers.cf.files import read_files

        with TemporaryDirectory() as folder:
            return read_files(_unpack(path, Path(folder)), hints, max_km, path.stat().st_mtime_ns // 1000)
    except ImportError as error:
        raise UserError(NEEDS_EXTRA) from error
    except UserError:
        raise
    except Exception as error:  # HDF5, ecCodes, zlib and xarray each report damage in their own ways
        raise UserError(f"not readable as NetCDF or GRIB; is it damaged? ({error})") from error


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    def holds_grid(member: zipfile.ZipInfo) -> bool:
        with archive.open(member) as file:
            return file.read(4) in _MAGIC

    return list(filter(holds_grid, archive.infolist()[: MAX_MEMBERS + 1]))


def _unpack(path: Path, folder: Path) -> list[Path]:
    with path.open("rb") as file:
        if file.read(4) in _MAGIC:
            return [path]
    with zipfile.ZipFile(path) as archive:
        members = _members(archive)
        if len(archive.infolist()) > MAX_MEMBERS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
            raise UserError(f"a ZIP may hold {MAX_MEMBERS} files and {MAX_UNPACKED_BYTES >> 30} GiB; unpack it first")
        paths = [folder / str(number) for number in range(len(members))]
        for member, unpacked in zip(members, paths, strict=True):
            with archive.open(member) as source, unpacked.open("wb") as target:
                shutil.copyfileobj(source, target)
    return paths
