import pytest

from models.errors import InputError
from router.files.records import read_records
from router.files.times import Times, time_of_day_s

MOMENT_S = 1_700_158_623  # 2023-11-16 18:17:03 UTC


def times(tmp_path, *cells, unit_s=None, day_first=None):
    path = tmp_path / "times.csv"
    path.write_text("time\n" + "".join(f'"{cell}"\n' for cell in cells))
    reader = Times(("time",), unit_s, day_first)
    return [reader.read(record) for record in read_records(path, ["time"])]


@pytest.mark.parametrize(
    "cell",
    [
        "2023-11-16 18:17:03.0000000",
        "2023-11-16T18:17:03Z",
        "2023-11-16T23:47:03+05:30",
        "2023/11/16 18:17:03",
        "16.11.2023 18:17:03,000",
        "16/11/2023 18:17:03",
        "11/16/23 6:17:03 PM",
        "Nov 16, 2023 18:17:03 UTC",
        "16-Nov-2023 18:17:03",
        "Thu Nov 16 2023 10:17:03 GMT-0800 (Pacific Standard Time)",
        "2023-11-16 19:17:03 UTC+01:00",
        "2023-11-16 19:17:03 +0100 CET",
        "2023-11-16T19:17:03+01:00[Europe/Paris]",
        "16/Nov/2023:18:17:03 +0000",
        "16.11.2023 18.17.03",
        "2023年11月16日 18:17:03",
        "23-11-16 18:17:03",
        "20231116181703",
        "20231116T181703Z",
        "1700158623",
        "1700158623000",
        "45246.7618402778",
    ],
)
def test_spellings_of_one_moment(tmp_path, cell):
    assert times(tmp_path, cell) == [pytest.approx(MOMENT_S, abs=1e-3)]


def test_a_later_row_settles_which_is_the_day(tmp_path):
    first, second = times(tmp_path, "12/03/2025", "13/03/2025")
    assert second - first == 86_400


def test_an_unsettled_date_needs_a_flag(tmp_path):
    with pytest.raises(InputError, match=r"line 2: .* --day-first or --month-first"):
        times(tmp_path, "01/02/2025", "01/03/2025")
    first, second = times(tmp_path, "01/02/2025", "01/03/2025", day_first=False)
    assert second - first == 86_400


def test_small_numbers_count_from_the_start_of_a_trace(tmp_path):
    assert times(tmp_path, 0, 1500, 500_000_000, unit_s=0.001) == [0, 1.5, 500_000]


@pytest.mark.parametrize("cell", ["18:17:03", "Later", "2023-11-16 18:17 IST", "9999-01-01", "31/31/2025"])
def test_a_missing_part_is_never_filled_in(tmp_path, cell):
    with pytest.raises(InputError, match="line 2: time = "):
        times(tmp_path, cell)


def test_two_digit_years_are_told_from_days_by_the_other_rows(tmp_path):
    for cells in (("25-03-24", "25-03-25"), ("24-03-25", "25-03-25")):
        assert times(tmp_path, *cells) == [1_742_774_400, 1_742_860_800]
    with pytest.raises(InputError, match="the year or the day first"):
        times(tmp_path, "24-03-25")


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("14", 14),
        ("14.30", 14.5),
        ("2:30 PM", 14.5),
        ("14:00-15:00", 14),
        ("14:00:00-08:00", 22),
        ("0.625", 15),
    ],
)
def test_a_time_of_day(text, hours):
    assert time_of_day_s(text) == hours * 3600


@pytest.mark.parametrize("text", ["noonish", "14:00 PST", "25:00", "14:75"])
def test_a_time_of_day_is_read_whole_or_refused(text):
    with pytest.raises(ValueError, match="not a time of day"):
        time_of_day_s(text)
