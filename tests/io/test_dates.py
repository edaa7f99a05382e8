"""Dates as exports and spreadsheets write them, counted by period and joined to a table of periods."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import llp_lightning as llp
from llp_lightning import InputError
from tests.io.test_spreadsheet_habits import workbook


def dated(dates, header="date"):
    return {header: list(dates), "text": ["a great film"] * len(dates)}


def months(model, table, **options):
    shares = model.shares(table, period="month", **options)
    return {str(start)[:7]: count for start, count in zip(shares.iloc[:, 0], shares["texts"], strict=True)}


def joined(dates, periods):
    """How many texts each row of a table of periods finds."""
    shares = {"date": periods, "good": ["50%"] * len(periods), "bad": ["50%"] * len(periods)}
    return {group["key"][0]: group["texts"] for group in llp.check(dated(dates), shares)["groups"]}


def write_dates(path, *dates):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("date,text\n" + "".join(f"{date},a great film\n" for date in dates))


MOMENTS = [datetime(2026, 1, 31, 22, 3, 9, tzinfo=UTC), *(datetime(2026, 2, day, 4, tzinfo=UTC) for day in (1, 17))]
EXPORTS = {
    "seconds": lambda at: int(at.timestamp()),
    "seconds with a fraction": lambda at: at.timestamp() + 0.25,
    "milliseconds": lambda at: str(int(at.timestamp()) * 1000),
    "microseconds": lambda at: int(at.timestamp()) * 10**6,
    "Twitter": "{:%a %b %d %H:%M:%S +0000 %Y}".format,
    "Java": "{:%a %b %d %H:%M:%S CET %Y}".format,
    "a zone's name": "{:%Y-%m-%d %H:%M:%S EST}".format,
    "a name of several zones": "{:%Y-%m-%d %I:%M %p IST}".format,
    "a place": "{:%Y-%m-%d %H:%M:%S.000 America/New_York}".format,
    "e-mail": "{:%a, %d %b %Y %H:%M:%S -0800}".format,
    "JavaScript": "{:%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)}".format,
    "a float of milliseconds": lambda at: f"{at.timestamp() * 1000:.1f}",
    "a calendar": "{:%Y%m%dT%H%M%SZ}".format,
    "a log": "{:%Y-%m-%d %H:%M:%S,123}".format,
    "a social network": "{:%B %d, %Y at %I:%M %p}".format,
    "Oracle": "{:%d-%b-%y %I.%M.%S.000000 %p}".format,
    "Japanese": lambda at: f"{at.year}年{at.month}月{at.day}日",
    "eight digits": "{:%Y%m%d}".format,
    "Apache": "{:%d/%b/%Y:%H:%M:%S +0000}".format,
}


def test_the_timestamps_of_exports_fall_into_their_months(model):
    for name, spell in EXPORTS.items():
        dates = list(map(spell, MOMENTS))
        assert months(model, dated(dates, "created_at")) == {"2026-01": 1, "2026-02": 2}, name
        assert joined(dates, ["2026-01", "2026-02"]) == {"2026-01": 1, "2026-02": 2}, name


def test_long_ids_are_no_dates_unless_they_are_named(model):
    table = dated([1767621789, 1770000000], "order")
    with pytest.raises(InputError, match="no column of dates"):
        months(model, table)
    assert months(model, table, date_column="order") == {"2026-01": 1, "2026-02": 1}


def test_one_instant_lies_in_one_month(model, capsys):
    spellings = ["2026-01-31T23:30:00-05:00", "2026-02-01T04:30:00Z", "2026-01-31 20:30 PST", "1769920200"]
    assert months(model, dated(spellings)) == {"2026-02": 4}
    assert "all are counted in UTC" in capsys.readouterr().err
    # A time at midnight keeps its zone too.
    typed = [datetime(2026, 2, 1, tzinfo=timezone(timedelta(hours=1))), datetime(2026, 1, 31, 23, tzinfo=UTC)]
    assert months(model, dated(typed)) == {"2026-01": 2}
    with pytest.raises(InputError, match="'IST' is none that can be told"):
        months(model, dated(["2026-01-31 23:30 IST", "2026-01-31 18:00 UTC"]))


@given(st.integers(0, 47), st.sets(st.sampled_from([-8, -3.5, 0, 5.75, 13]), min_size=2))
def test_one_instant_joins_one_day_in_whichever_zones_it_is_written(hour, zones):
    instant = datetime(2026, 3, 14, tzinfo=UTC) + timedelta(hours=hour)
    dates = [instant.astimezone(timezone(timedelta(hours=zone))).isoformat() for zone in sorted(zones)]
    assert joined(dates, [f"2026-03-{day}" for day in (13, 14, 15, 16)]) == {f"{instant:%Y-%m-%d}": len(zones)}


def test_one_places_clock_keeps_its_own_days_in_summer_and_winter(model):
    berlin = ["2026-02-01T00:30:00+01:00", "2026-07-01T00:30:00+02:00"]
    assert months(model, dated(berlin)) == {"2026-02": 1, "2026-07": 1}
    assert joined(berlin, ["2026-02", "2026-07"]) == {"2026-02": 1, "2026-07": 1}
    # Texts in UTC join the days of a table that names its zone.
    days = ["2026-02-02T00:00:00+01:00", "2026-02-03T00:00:00+01:00"]
    assert joined(["2026-02-01T23:30:00Z", "2026-02-02T23:30:00Z"], days) == dict.fromkeys(days, 1)


def test_dates_that_a_spreadsheet_has_half_swapped_are_refused(model):
    # The 5th and the 13th of January, as a spreadsheet that expects the month first leaves them.
    book = workbook([["date", "text"], [datetime(2026, 5, 1), "great"], ["13/01/2026", "dull"]])
    both_rows = "row 2, column 'date' has the date 2026-05-01, and book.xlsx, row 3"
    with pytest.raises(InputError, match=both_rows):
        months(model, book)
    with pytest.raises(InputError, match=both_rows):
        llp.check(book, {"date": ["2026-01", "2026-05"], "good": ["50%", "20%"], "bad": ["50%", "80%"]})
    assert months(model, dated(["2026-05-20", "2026-05-01", "13/01/2026"])) == {"2026-01": 1, "2026-05": 2}


def test_a_year_of_two_digits_is_taken_only_where_the_dates_show_its_place(model):
    for mark in "/-.":
        with pytest.raises(InputError, match=r"row 0.*the year could come first or last"):
            months(model, dated([date.replace("/", mark) for date in ("26/01/15", "26/02/03")]))
    assert months(model, dated(["02/01/26", "15/01/26", "28/02/26"])) == {"2026-01": 2, "2026-02": 1}
    assert months(model, dated(["1/15/26", "2/3/26"])) == {"2026-01": 1, "2026-02": 1}
    assert joined(["14/03/24", "15/04/24"], ["2024-03", "2024-04"]) == {"2024-03": 1, "2024-04": 1}
    with pytest.raises(InputError, match="the year could come first or last"):
        joined(["26/01/15", "26/02/15"], ["2015-01", "2015-02", "2026-01", "2026-02"])


@pytest.mark.parametrize("swapped", [["01-May-26", "02-Mar-26"], ["46143", "46083"]])
def test_half_swapped_dates_are_refused_however_the_spreadsheet_shows_them(model, swapped):
    with pytest.raises(InputError, match="days up to the 12th for months"):
        months(model, dated([*swapped, "13/01/2026", "25/02/2026", "26/02/2026"]))


def test_a_year_before_a_months_name_is_not_taken_for_a_day(model):
    with pytest.raises(InputError, match="the year could come first or last"):
        months(model, dated(["26-Jan-01", "26-Jan-28", "26-Feb-05"]))
    assert months(model, dated(["01-Jan-01", "01-Jan-24"])) == {"2001-01": 1, "2024-01": 1}


def test_the_first_day_of_all_is_moved_to_no_zone(model):
    dates = ["2026-01-05T01:00:00Z", "0001-01-01T00:00:00+01:00", "2026-02-07T10:00:00+01:00"]
    assert months(model, dated(dates)) == {"0001-01": 1, "2026-01": 1, "2026-02": 1}


def test_each_file_has_to_show_its_own_order_of_day_and_month(model):
    write_dates("lake/uk.csv", "13/01/2026", "02/01/2026")
    write_dates("lake/us.csv", "01/02/2026")
    unclear = r"lake/us\.csv, row 2, column 'date': in '01/02/2026', either"
    with pytest.raises(InputError, match=unclear):
        months(model, "lake")
    with pytest.raises(InputError, match=unclear):
        llp.check("lake", {"date": ["2026-01", "2026-02"], "good": ["50%", "20%"], "bad": ["50%", "80%"]})
    write_dates("lake/us.csv", "01/02/2026", "01/20/2026")
    assert months(model, "lake") == {"2026-01": 4}


def test_dates_that_disagree_are_both_named(model):
    write_dates("texts.csv", "31/01/2022", "02/02/2022", "6/30/2022")
    both_rows = "row 2, column 'date' has the day first, in '31/01/2022', and texts.csv, row 4"
    with pytest.raises(InputError, match=both_rows):
        months(model, "texts.csv")
    with pytest.raises(InputError, match=both_rows):
        llp.check("texts.csv", {"date": ["2022-01", "2022-06"], "good": [1, 0], "bad": [0, 1]})
