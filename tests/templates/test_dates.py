"""DateParts against Python's `datetime`, in each format."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from email.utils import format_datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sparsefeat as sf

_GENERATOR = random.Random(0)
TIMES = [
    *(datetime(1969, 6, 1) + timedelta(seconds=_GENERATOR.randrange(2**31)) for _ in range(150)),
    *(datetime(2024, 2, 29, hour, 5) for hour in (0, 11, 12, 23)),
]
DATE_FORMATS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日", "%d/%m/%Y", "%m/%d/%Y",
    "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y", "%d. %m. %Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y",
    "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%b. %dth %Y", "%A, %B %d, %Y", "%a %d %B %Y", " %Y-%b-%d ",
]  # fmt: skip
TIME_FORMATS = [" %H:%M", " %H:%M:%S.%f", ", %I:%M %p", " at %I:%M:%S\u202f%p EST", "  %I%p"]
TIMESTAMP_FORMATS = [
    "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.%f-08:00", "%Y-%m-%d %H:%M:%S+01", "%Y%m%dT%H%M%SZ",
    "%Y-%m-%d %H:%M:%S +0000 UTC", "%Y-%m-%dT%H:%M+01:00[Europe/Paris]", "%d/%b/%Y:%H:%M:%S -0700",
    "%a, %d %b %Y %H:%M:%S -0800 (PST)", "%a %b %d %H:%M:%S +0000 %Y", "%Y:%m:%d %H:%M:%S",
    "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)",
]  # fmt: skip


def list_expected(times, has_time=True):
    return [
        {f"t.weekday={time:%a}", f"t.month={time.month}"}
        | ({f"t.hour={time.hour}"} if has_time else set())
        for time in times
    ]


def list_features(records, training_records=None, **arguments):
    featurizer = sf.Featurizer(sf.DateParts("t", **arguments), None, keep_names=True)
    featurizer.fit(records if training_records is None else training_records)
    matrix, names = featurizer.transform(records), featurizer.get_feature_names_out()
    return [set(names[row]) for row in np.split(matrix.indices, matrix.indptr[1:-1])]


def format_times(pattern):
    return {"t": [time.strftime(pattern) for time in TIMES]}


@pytest.mark.parametrize("date_format", DATE_FORMATS)
def test_date_format_gives_expected_parts(date_format):
    assert list_features(format_times(date_format)) == list_expected(TIMES, has_time=False)
    for time_format in TIME_FORMATS:
        records = format_times(date_format + time_format)
        assert list_features(records) == list_expected(TIMES), time_format


@pytest.mark.parametrize("pattern", TIMESTAMP_FORMATS)
def test_timestamp_format_gives_expected_parts(pattern):
    assert list_features(format_times(pattern)) == list_expected(TIMES)


def test_typed_columns_keep_their_time_zone():
    zone = ZoneInfo("Asia/Tokyo")
    aware = [time.replace(tzinfo=zone) for time in TIMES]
    offset = timezone(timedelta(hours=-8))
    for column in (
        TIMES, aware, np.array(TIMES, "datetime64[ns]"), list(np.array(TIMES, "datetime64[s]")),
        pd.Series(TIMES), pd.Series(aware), pl.Series(aware), pa.array(aware),
        pa.array(TIMES, pa.timestamp("s")), pa.array(map(str, TIMES)).dictionary_encode(),
        pl.Series(map(str, TIMES)), [time.ctime() for time in TIMES],
        [format_datetime(time.replace(tzinfo=offset)) for time in TIMES],
        [time.replace(tzinfo=UTC).isoformat() for time in TIMES],
    ):  # fmt: skip
        assert list_features({"t": column}) == list_expected(TIMES), repr(column)[:80]


def test_dates_stored_as_midnight_have_no_hour():
    dates = [time.date() for time in TIMES]
    integers = [int(f"{day:%Y%m%d}") for day in dates]
    for column in (dates, pa.array(dates), pd.to_datetime(pd.Series(dates)), integers):
        assert list_features({"t": column}) == list_expected(dates, has_time=False)


def test_spreadsheet_serial_numbers():
    times = [datetime(2024, 3, 5, hour) for hour in range(24)]
    serials = [round((time - datetime(1899, 12, 30)) / timedelta(days=1), 8) for time in times]
    assert list_features({"t": [*serials, None]}) == [*list_expected(times), {"t=missing"}]


def test_month_names_of_other_languages():
    cells = ["5. März 2024", "mardi, 5 mars 2024", "5 de marzo de 2024", "5 mrt. 2024", "3/5/24"]
    expected = list_expected([date(2024, 3, 5)] * 5, has_time=False)
    assert list_features({"t": cells}, day_first=False) == expected


def test_order_is_learned_and_stored(tmp_path):
    for cell, month in (("25/03/2024", 5), ("3/25/2024", 3)):
        sf.save(sf.Featurizer(sf.DateParts("t")).fit({"t": [cell]}), tmp_path / "model")
        assert f"t.month={month}" in sf.load(tmp_path / "model").features({"t": "03/05/2024"})


@pytest.mark.parametrize(
    ("training_cells", "cells", "message"),
    [
        (["01/01/2024", "03/05/2024"], [], "'03/05/2024' in the field 't' is ambiguous.*day_first"),
        (["2024-03-05"], ["03/05/2024"], "is ambiguous"),
        (["25/03/2024", "03/26/2024"], [], "day first, in '25/03/2024'.*month first"),
        (["25/03/2024"], ["03/26/2024"], "read with the day first, but has '03/26/2024'"),
        ([1709634600, 1709634700], [], "must hold dates, got '1709634600'"),
    ],
)
def test_undetermined_dates_are_rejected(training_cells, cells, message):
    with pytest.raises(sf.InputError, match=message):
        list_features({"t": cells}, {"t": training_cells})


def test_invalid_cells_are_missing():
    training = {"t": ["2024-03-05 10:00"]}
    placeholders = [None, "", "n/a", "0000-00-00", float("nan")]
    assert list_features({"t": placeholders}, training) == [{"t=missing"}] * 5
    invalid = ["2023-02-29", "2024-13-01", "2024-03-05 25:00", "5 Foo 2024", "13/13/2024"]
    with pytest.warns(sf.SparsefeatWarning, match="not dates, such as '2023-02-29'"):
        actual = list_features({"t": [*invalid, "2024-03-05 10:00"]}, training)
    assert actual == [{"t=missing"}] * 5 + list_expected([datetime(2024, 3, 5, 10)])


@pytest.mark.parametrize("column", [TIMES[:9], format_times("%m/%d/%Y %I%p")["t"][:9]])
def test_template_contracts(column):
    sf.check_template(sf.DateParts("t"), {"t": column}, workers=False)
