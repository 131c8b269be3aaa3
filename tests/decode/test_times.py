"""Times, held to the standard library's reading of them."""

import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from monitor.decode.hints import hint
from monitor.times import from_datetime, iso
from tests.support.decoding import decode, outcome, outcomes


def read_all(times, **mapping):
    decoded = decode("labels", [{"id": 1, "label": 1, "time": time} for time in times], **mapping)
    return [row["time"] if isinstance(row, dict) else row for _, row in outcomes(decoded)]


def read(time, **mapping):
    found = outcome("labels", {"id": 1, "label": 1, "time": time}, **mapping)
    return iso(found["time"]) if isinstance(found, dict) else found


def random_moment(rng):
    zone = rng.choice([None, UTC, timezone(timedelta(minutes=rng.randint(-900, 900)))])
    return datetime(1801, 1, 1, tzinfo=zone) + timedelta(microseconds=rng.randrange(12 * 10**15))


def test_iso_times_and_damaged_ones_agree_with_datetime():
    rng, texts = random.Random(1), []
    for _ in range(20_000):
        precision = rng.choice(["minutes", "seconds", "milliseconds", "microseconds"])
        text = random_moment(rng).isoformat(rng.choice("T "), precision).replace("+00:00", "Z")
        at = rng.randrange(len(text))
        damaged = text[:at] + rng.choice("0123456789:-+.TZ") + text[at + 1 :]
        texts.append(rng.choice([text, damaged, text[: max(at, 5)].strip()]))

    def expected(text):
        try:
            instant = from_datetime(datetime.fromisoformat(text))
        except ValueError:
            return "bad_time"
        return instant if -5_364_662_400 <= instant / 1e6 < 7_258_118_400 else "bad_time"

    assert dict(zip(texts, read_all(texts), strict=True)) == {
        text: expected(text) for text in texts
    }


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe"])
def test_local_times_agree_with_zoneinfo_through_a_year(zone):
    start = datetime(2010, 1, 1, tzinfo=ZoneInfo(zone))
    moments = [start + timedelta(minutes=29 * step) for step in range(18_200)]
    texts = [moment.replace(tzinfo=None).isoformat() for moment in moments]
    assert read_all(texts, time_zone=zone) == [round(m.timestamp()) * 10**6 for m in moments]


def test_each_epoch_number_gets_its_own_unit():
    given = [1773129600.25, 1773129600250, 1773129600250000, 1773129600250000999]
    given += [*map(str, given), " 1773129600250 ", 1.77312960025e12, "1.77312960025E9"]
    assert set(read_all(given)) == {1773129600250000}


def test_a_configured_unit_reaches_before_1970():
    assert read(-1554681600, time_unit="s") == "1920-09-26T00:00:00Z"
    assert read("-0.25", time_unit="s") == "1969-12-31T23:59:59.750000Z"
    assert read(86_400_000, time_unit="ms") == "1970-01-02T00:00:00Z"


@pytest.mark.parametrize(
    "given",
    [0, 99_999_999, -1554681600, 2**63 - 1, 2**64 - 1, 1e300, True, [], "NaT", "12:00", "9" * 19,
     "1970-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2026-02-29"],
)  # fmt: skip
def test_bad_time(given):
    assert read(given) == "bad_time"


def test_epoch_zero_is_bad_in_any_unit_but_a_file_may_name_that_day():
    assert read(0, time_unit="ms", from_file=True) == "bad_time"
    assert read("1970-01-01", from_file=True) == "1970-01-01T00:00:00Z"


@pytest.mark.parametrize(
    "given",
    ["2026/03/25", "2026.3.25", "25.03.2026", "25.3.26", "25/03/2026", "3/25/2026", "25-03-2026",
     "25 Mar 2026", "25-Mar-26", "March 25th, 2026", "Wednesday, 25 March 2026", "2026-Mar-25",
     "25MAR2026", "3/25/2026 12:00 AM", "2026-03-24 24:00", "2026-03-25 0:00:00 UTC",
     "2026-03-24 19:00:00 -0500", "Wed, 25 Mar 2026 01:00:00 GMT+01:00",
     "3/24/2026 11:00\u202fpm -01"],
)  # fmt: skip
def test_usual_spellings_in_a_file(given):
    assert read(given, from_file=True) == "2026-03-25T00:00:00Z"


def test_spelled_times_are_read_back():
    rng, moments, texts = random.Random(2), [], []
    for _ in range(3000):
        moment = random_moment(rng).replace(second=0, microsecond=0)
        clock = rng.choice(["%H:%M", "%H:%M:%S", "%-H:%M:%S.%f", "%-I:%M %p", "%I:%M:%S%p"])
        day = rng.choice(
            ["%d/%m/%Y", "%-d.%-m.%Y", "%Y-%m-%d", "%Y/%m/%d", "%b %-d, %Y,", "%d %B %Y"]
        )
        texts.append(moment.strftime(f"{day} {clock}{rng.choice(['%z', ' %z'])}"))
        moments.append(from_datetime(moment))
    assert read_all(texts, date_order="day_first") == moments


@pytest.mark.parametrize(
    "given", ["1773129600 10:00", "25.03.2026 13:00 PM", "25.03.2026 10:60", "2026-03-25T10 10:00"]
)
def test_bad_time_in_a_file(given):
    assert read(given, from_file=True) == "bad_time"


@pytest.mark.parametrize("given", ["03/04/2026", "3-4-2026 10:00", "25/03/26"])
def test_a_date_that_could_be_two_is_rejected_with_the_option_that_settles_it(given):
    assert read(given, from_file=True) == "bad_time"
    assert hint("bad_time", given).option == "date_order"


def test_neighbours_do_not_settle_a_date():
    assert read_all(["25/03/2026", "03/04/2026"], from_file=True)[1] == "bad_time"


def test_date_order_is_obeyed_even_where_only_the_other_would_fit():
    assert read("03/04/2026", date_order="day_first") == "2026-04-03T00:00:00Z"
    assert read("03/04/2026", date_order="month_first") == "2026-03-04T00:00:00Z"
    assert read("25/03/2026", date_order="month_first") == "bad_time"


def test_time_format():
    assert read(20260325, from_file=True) == "bad_time"
    assert hint("bad_time", "20260325").option == "time_format"
    found = {read(given, time_format="%Y%m%d") for given in (20260325, 20260325.0, "20260325")}
    assert found == {"2026-03-25T00:00:00Z"}
    assert read("2026-04-03", time_format="%Y-%d-%m") == "2026-03-04T00:00:00Z"


@pytest.mark.parametrize("given", ["20260325103000", 20260325103000])
def test_a_date_and_time_without_separators_is_no_epoch_time(given):
    assert hint("bad_time", str(given)).value == '"%Y%m%d%H%M%S"'
    assert read(given, from_file=True) == "bad_time"
