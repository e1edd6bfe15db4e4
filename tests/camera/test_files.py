import numpy as np
import pytest
from PIL import Image

from oxycline import pictures, times
from oxycline.errors import UserError
from oxycline.readers.base import Hints
from oxycline.readers.files import read_file
from oxycline.settings.cameras import Crop
from oxycline.times import SECOND
from tests.camera.rigs import grey, write_video
from tests.support.records import START


def test_a_picture_is_cropped_then_averaged_by_area():
    pixels = np.zeros((96, 192, 3), np.uint8)
    pixels[::2, 96:] = (200, 100, 50)
    assert (pictures.shrink(Image.fromarray(pixels), Crop(left=0.5)) == (100, 50, 25)).all()


def test_sixteen_bit_grey_is_scaled_not_clipped():
    assert (pictures.shrink(Image.fromarray(np.full((48, 48), 100 * 256, np.uint16))) == 100).all()


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("film_20260601T120000.5Z.png", "2026-06-01T12:00:00.500000Z"),
        ("cam2_2026-06-01_12-00-00+0200.jpg", "2026-06-01T10:00:00Z"),
        ("frame_0001.png", None),
        ("99999999999999.png", None),
    ],
)
def test_times_in_names(name, time):
    found = pictures.time_in(name, None)
    assert (found and times.iso(found)) == time


def test_a_clock_time_needs_a_zone():
    with pytest.raises(UserError, match="--timezone"):
        pictures.time_in("20260601_120000.png", None)


def test_a_video_is_sampled_twice_a_second_from_its_own_start(tmp_path):
    video = write_video(tmp_path / "rig.mkv", [grey(10 * step) for step in range(20)], 10, START)
    frames = read_file(video, Hints()).blocks[0].frames
    assert ((frames["time"] - START) / SECOND).tolist() == [0, 0.5, 1, 1.5]
    assert frames["pixels"].mean(axis=(1, 2, 3)).tolist() == [0, 50, 100, 150]


def test_a_video_with_no_start_or_no_pictures_is_refused(tmp_path):
    with pytest.raises(UserError, match="when it began"):
        read_file(write_video(tmp_path / "rig.mkv", [grey(9)], 10), Hints())
    (tmp_path / "text.mp4").write_text("not a video")
    with pytest.raises(UserError, match="cannot read the video"):
        read_file(tmp_path / "text.mp4", Hints())


def test_a_folder_takes_times_from_names_or_exif_and_reports_the_rest(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0x9003: "2024:10:04 02:00:07", 0x9011: "+02:00"})
    Image.fromarray(grey(9)).save(tmp_path / "a.jpg", exif=exif)
    for name in ("b_20241004T000009Z.png", "c.png"):
        Image.fromarray(grey(9)).save(tmp_path / name)
    (tmp_path / "d_20241004T000010Z.png").write_bytes(b"cut short")
    parsed = read_file(tmp_path, Hints())
    assert ((parsed.blocks[0].times - START) / SECOND).tolist() == [7, 9]
    assert [problem.reason[0] for problem in parsed.problems] == ["c", "d"]


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_list_gives_frames_with_their_readings(tmp_path, separator, mark):
    for level in (1, 3):
        Image.fromarray(grey(level)).save(tmp_path / f"{level}.png")
    rows = [[f"2024-10-04T00:00:0{level}Z", f"{level}.png", "2", f"14{mark}5"] for level in (3, 2, 1)]
    (tmp_path / "list.csv").write_text(
        "\n".join(map(separator.join, [["time", "file", "depth_m", "temperature_degC"], *rows]))
    )
    for path in (tmp_path / "list.csv", tmp_path):
        parsed = read_file(path, Hints())
        (block,) = parsed.blocks
        assert sorted((time - START, depth, pixels.max()) for time, depth, pixels in block.frames) == [
            (SECOND, 2, 1),
            (3 * SECOND, 2, 3),
        ]
        assert block.rows["value"].tolist() == [14.5] * 3
        assert [problem.line for problem in parsed.problems] == [3]
