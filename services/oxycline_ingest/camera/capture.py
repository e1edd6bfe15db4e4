"""Each kind of camera, as a blocking iterator of frames. One that fails is simply made anew."""

import sys
from collections.abc import Iterator
from pathlib import Path
from threading import Event

import numpy as np
import orjson
import structlog

from oxycline import pictures, quality, times
from oxycline.errors import UserError
from oxycline.settings.cameras import Camera
from oxycline.settings.sites import Site

log = structlog.get_logger()

Shot = tuple[int, np.ndarray]

TIMEOUT_S = 10
"""A stream that is silent for so long is dropped and opened again."""
POLL_S = 1.0
SETTLE = 2 * times.SECOND
"""A file is read once it has been left alone for so long."""
_DEVICE_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}


def live(camera: Camera, clock: times.Clock, stop: Event) -> Iterator[Shot]:
    """Frames are stamped as they arrive, since a stream's own clock starts anywhere."""
    av, sampler = pictures.require("av"), pictures.Sampler(camera.frames_per_second)
    address = camera.url.get_secret_value() if camera.url else camera.device
    # Over UDP a lost packet smears the picture, and that would read as a change in oxygen.
    options = {"rtsp_transport": "tcp", "tls_verify": "1"} if camera.url else {}
    try:
        kind = None if camera.url else _DEVICE_FORMATS.get(sys.platform)
        with av.open(address, format=kind, options=options, timeout=TIMEOUT_S) as stream:
            if not stream.streams.video:
                raise UserError("the stream has no video")
            for frame in stream.decode(video=0):
                if stop.is_set():
                    return
                if not frame.is_corrupt and sampler.wants(now := clock()):
                    yield now, pictures.shrink(frame.to_image(), camera.crop)
    except av.FFmpegError as error:
        raise UserError(error.strerror) from None  # its full text holds the address, and so the password
    raise UserError("the stream ended")


class Cursor:
    """The time of the last frame published from files, kept so that a restart sends none again."""

    def __init__(self, path: Path, origin: Path | None) -> None:
        self._path, self._origin = path, str(origin)
        stored = orjson.loads(path.read_bytes()) if path.exists() else {}
        self.time: int = stored["time"] if (stored.get("format"), stored.get("origin")) == (1, self._origin) else 0

    def save(self, time: int) -> None:
        self.time = max(self.time, time)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        staged = self._path.with_suffix(".new")
        staged.write_bytes(orjson.dumps({"format": 1, "origin": self._origin, "time": self.time}))
        staged.replace(self._path)


def from_files(site: Site, camera: Camera, after: int, clock: times.Clock, stop: Event) -> Iterator[Shot]:
    """Follow a video file or a folder, giving the frames later than `after`. A file that changes is read again."""
    read: dict[Path, int] = {}
    sampler = pictures.Sampler(camera.frames_per_second)
    while not stop.is_set():
        present = _modified(camera)
        fresh = [path for path, stamp in present.items() if read.get(path) != stamp and abs(clock() - stamp) > SETTLE]
        read = {path: stamp for path, stamp in read.items() if path in present} | {p: present[p] for p in fresh}
        for start, path in sorted((pictures.time_in(p.name, site.timezone) or present[p], p) for p in fresh):
            try:
                for time, pixels in _shots(path, start, after, site, camera):
                    if time > clock() + quality.CLOCK_SLACK:
                        raise UserError("it is dated in the future")
                    if time > after and sampler.wants(time):
                        yield (after := time), pixels
            except UserError as error:
                log.warning("a file was left out", file=str(path), reason=str(error))
        stop.wait(POLL_S)


def _modified(camera: Camera) -> dict[Path, int]:
    if camera.folder and not camera.folder.is_dir():
        raise UserError(f"{camera.folder} is not a folder")
    if camera.video:
        return {camera.video: camera.video.stat().st_mtime_ns // 1000}
    known = pictures.VIDEOS | pictures.PICTURES.keys()
    paths = [path for path in camera.folder.rglob("[!.]*") if path.suffix.lower() in known] if camera.folder else []
    return {path: path.stat().st_mtime_ns // 1000 for path in paths}


def _shots(path: Path, start: int, after: int, site: Site, camera: Camera) -> Iterator[Shot]:
    if path.suffix.lower() not in pictures.PICTURES:
        yield from pictures.read_video(path, site.timezone, camera.frames_per_second, camera.crop)
    elif start > after:
        pixels, taken = pictures.open_picture(path, camera.crop)
        yield pictures.time_in(path.name, site.timezone) or pictures.time_in(taken, site.timezone) or start, pixels
