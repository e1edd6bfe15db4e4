"""Each maker's layout, with made-up numbers."""

import gzip
from datetime import date, datetime, time

import openpyxl
import pytest

from oxycline.errors import UserError
from oxycline.readers.base import Hints
from oxycline.readers.files import read_file
from tests.support.reading import read, rows, stamps, values

KOR = """sep=,
KorEXO MEASUREMENT DATA FILE EXPORT,,,,,,
,,,,,,
FILE CREATED:,3/9/2025 10:00:00 AM,,,,,
,,,MEAN VALUE:,90.1,9.1,50.1
,,,STANDARD DEVIATION:,1.2,0.1,0.3
,,,SENSOR SERIAL NUMBER:,19A1,19A1,19B2
Date (MM/DD/YYYY),Time (HH:mm:ss),Time (Fract. Sec),Site Name,ODO % sat,ODO mg/L,Temp °F
3/4/2025,11:45:00 PM,0.25,North pen,90,9,50
,,,,,,
,,,MEAN VALUE:,41,8,80
,,,SENSOR SERIAL NUMBER:,19B2,19A1,19A1
Date (MM/DD/YYYY),Time (HH:mm:ss),Time (Fract. Sec),Site Name,Temp °F,ODO mg/L,ODO % sat
3/5/2025,12:00:00 AM,0,North pen,41,8,80
"""


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-8-sig", "utf-8", "cp1252"])
def test_korexo_with_statistics_and_a_second_header(encoding):
    parsed = read(KOR.replace("\n", "\r\n"), "UTC", encoding)
    assert values(parsed) == {"oxygen_saturation": [90, 80], "oxygen": [9, 8], "temperature": [10, 5]}
    assert stamps(parsed) == ["2025-03-04T23:45:00.250000Z", "2025-03-05T00:00:00Z"]
    assert ({block.site for block in parsed.blocks}, parsed.problems) == ({"North pen"}, [])


def test_a_loggers_label_gives_way_to_the_users_but_a_site_column_does_not():
    assert read(KOR, "UTC", site="pen").blocks[0].site == "pen"
    assert read("date,site,ph\n2025-01-01,creek,7", site="pen").blocks[0].site == "creek"


LAYOUTS = {
    "toa5": (
        '"TOA5","st","CR1000"\n"TIMESTAMP","RECORD","DO_Avg","Temp_Max","pH","BP"\n"TS","RN","ppm","C","pH","mmHg"\n'
        '"","","Avg","Max","Smp","Smp"\n"2025-06-01 12:00:00",1,7.5,30,"NAN",750',
        {"oxygen": [7.5], "air_pressure": [999.918]},
    ),
    "hobo": (
        '"Plot Title: 1"\n"#","Date Time, GMT+02:00","DO conc, mg/L (LGR S/N: 1, SEN S/N: 1)","Temp, °F (LGR S/N: 1)",'
        '"Stopped (LGR S/N: 1)"\n1,06/01/25 02:00:00 PM,-888.88,59',
        {"temperature": [15]},
    ),
    "minidot": (
        "7450-1\nOS REV: 1\nTime (sec),  BV (Volts),  T (deg C),  DO (mg/l),  Q ()\n"
        "1748779200,+3.4, +7.477,+10.468,+0.9",
        {"temperature": [7.477], "oxygen": [10.468]},
    ),
    "minidot, joined": (
        "MiniDOT Logger Concatenated Data File\nUnix Timestamp, UTC_Date_&_Time, Central Standard Time, Temperature, "
        "Dissolved Oxygen, Dissolved Oxygen Saturation\n(Second), (none), (none), (deg C), (mg/l), (%)\n"
        "1748779200, 2025-06-01 12:00:00, 2025-06-01 07:00:00, 7.4, 10.4, 88",
        {"temperature": [7.4], "oxygen": [10.4], "oxygen_saturation": [88]},
    ),
    "aqua troll": (
        "Date and Time;Note\n13.05.2025 10:00:00;Start\n\nTime Zone: UTC+01:00\n"
        "Date and Time;Seconds ;Actual Conductivity (µS) ;Temperature (C) ;\n2025-06-01 13:00:00; 0.000; 809; 15.0;",
        {"temperature": [15], "conductivity": [1000]},
    ),
    "ndbc": (
        "#YY  MM DD hh mm WDIR WSPD GST   PRES  ATMP  WTMP\n#yr  mo dy hr mn degT m/s  m/s    hPa  degC  degC\n"
        "2025 06 01 12 00 270  3.0 99.0  999.0 999.0    MM",
        {"wind_speed": [3], "air_pressure": [999], "wind_u": [3], "wind_v": [0]},
    ),
    "erddap": (
        "time,z,sea_water_temperature,sea_water_practical_salinity,moles\nUTC,m,K,1e-3,1\n"
        "2025-06-01T12:00:00Z,-2,283.15,31,NaN",
        {"temperature": [10], "salinity": [31]},
    ),
    "usgs": (
        "# Discharge, by date\nagency_cd\tsite_no\tdatetime\ttz_cd\t1_00060\t1_00060_cd\t2_00010_00001\t3_00300\n"
        "5s\t15s\t20d\t6s\t14n\t10s\t14n\t14n\nUSGS\t01\t2025-06-01 06:00\tCST\t100\tP\t30\tEqp",
        {"discharge": [2.832]},
    ),
    "cnv": (
        "* Sea-Bird\n# name 0 = timeS: Time, Elapsed [seconds]\n# name 1 = t090C: Temperature [ITS-90, deg C]\n"
        "# name 2 = oxsolMg/L: Oxygen Saturation, Garcia & Gordon [mg/l]\n"
        "# name 3 = sbeox0ML/L: Oxygen, SBE 43 [ml/l]\n"
        "# start_time = Jun 01 2025 11:59:00 [NMEA time, header]\n# bad_flag = -9.990e-29\n*END*\n"
        "     60.000 -9.990e-29     9.0000     7.0000",
        {"oxygen": [10.003]},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(name):
    text, expected = LAYOUTS[name]
    parsed = read(text, "UTC" if name == "toa5" else "Asia/Tokyo", date_order="mdy" if name == "hobo" else None)
    assert (values(parsed), stamps(parsed), parsed.problems) == (expected, ["2025-06-01T12:00:00Z"], [])


def test_nerrs_units_and_flags():
    parsed = read(
        '"StationCode","DateTimeStamp","SpCond","F_SpCond","DO_mgl","F_DO_mgl",\n'
        '"abcwq  ",01/02/2025 0:00,47.3,<1> [SDG],7.1,<-3> [SSM] (CSM),',
        "Etc/GMT+5",
    )
    assert (values(parsed), stamps(parsed)) == ({"conductivity": [47300], "oxygen": [7.1]}, ["2025-01-02T05:00:00Z"])
    assert rows(parsed)["flag"].tolist() == [3, 4]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(path)
    return path


def test_a_workbook_with_notes_a_zone_and_dates_apart_from_times(tmp_path):
    data = [
        ["Time Zone", "(UTC) Coordinated Universal Time"],
        ["Date", "Time", "SpCond mS/cm"],
        [date(2025, 6, 1), time(0, 0), 1.234],
        [date(2025, 6, 1), time(12, 30), 987],
    ]
    parsed = read_file(workbook(tmp_path / "a.xlsx", notes=[["By the jetty"]], data=data), Hints())
    assert values(parsed) == {"conductivity": [1234, 987_000]}
    assert stamps(parsed) == ["2025-06-01T00:00:00Z", "2025-06-01T12:30:00Z"]


def test_sheets_for_different_pens_are_not_mixed(tmp_path):
    one, two = ([["time UTC", "DO mg/L"], [datetime.fromisoformat("2025-06-01 12:00"), value]] for value in (8, 3))
    with pytest.raises(UserError, match="sheets or files give different values"):
        read_file(workbook(tmp_path / "a.xlsx", one=one, two=two), Hints())


@pytest.mark.parametrize(
    "data", [b"", b"PK\x03\x04junk", gzip.compress(bytes(99))[:-9], bytes(range(256)), b"a,b\n1,2"]
)
def test_junk_is_refused_by_name(tmp_path, data):
    (path := tmp_path / "junk").write_bytes(data)
    with pytest.raises(UserError, match="junk"):
        read_file(path, Hints())
