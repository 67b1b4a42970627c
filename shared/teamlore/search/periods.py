"""The periods that a question names, in English, and how near a moment is to one."""

import calendar
import re
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teamlore.common.tokens import terms
from teamlore.search.arrays import Scores

DAY_SECONDS = 86_400
# People go on talking of something for some days after it happened.
_AFTERMATH_SECONDS = 4 * DAY_SECONDS
_MAX_DAYS_BACK = 36_500
_LEAP_YEAR_DAYS = 366
_NAMED_DAY_SLACK_DAYS = 0.5

MONTHS = (
    "january february march april may june july august september october november december"
).split()
_ABBREVIATION_CHARS = 3
_MONTH_NUMBERS = {name[:_ABBREVIATION_CHARS]: number for number, name in enumerate(MONTHS, 1)}
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()
_NUMBERS = {word: number for number, word in enumerate(_NUMBER_WORDS, 1)}
_NUMBERS |= {"a": 1, "an": 1, "couple": 2, "few": 3}
_UNIT_DAYS = {
    "day": 1,
    "week": 7,
    "weekend": 7,
    "sprint": 14,
    "month": 30,
    "quarter": 91,
    "year": 365,
}

# A text with one of these says when something happened.
TIME_TERMS = frozenset(
    terms("yesterday today tomorrow tonight ago last next recently weekend week month year")
    + terms(" ".join(_WEEKDAYS))
)
_ASKS_WHEN = re.compile(
    r"^\W*(?:since )?when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b", re.IGNORECASE
)

# Pieces of the patterns below.
_YEAR = r"(?:19|20)\d\d"
_MONTH = "|".join(MONTHS + list(_MONTH_NUMBERS))
_ORDINAL_ENDING = "(?:st|nd|rd|th)?"
_COUNT = rf"(\d{{1,3}}|{'|'.join(_NUMBERS)})(?: of)?"
_UNIT = f"({'|'.join(_UNIT_DAYS)})s?"

# "3rd of May, 2025", "Feb. 3" or "March".
_WRITTEN_DATE = re.compile(
    rf"\b(?:(?P<day_before>\d\d?){_ORDINAL_ENDING} (?:of )?)?"
    rf"(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<day_after>\d\d?){_ORDINAL_ENDING}\b)?"
    rf"(?:,? ?(?P<year>{_YEAR})\b)?",
    re.IGNORECASE | re.ASCII,
)
# The text before a month's name, as in "in May" or "early March".
_ENDS_WITH_MONTH_CUE = re.compile(r"\b(?:in|of|during|since|early|late|last|mid) $")
# "2026-01-31" or "2026-01".
_ISO_DATE = re.compile(rf"\b({_YEAR})-(\d\d)(?:-(\d\d))?\b")
# "in 2025".
_WHOLE_YEAR = re.compile(rf"\b(?:in|during|of|from) ({_YEAR})\b", re.IGNORECASE)
# "two weeks ago".
_AGO = re.compile(rf"\b{_COUNT} {_UNIT} ago\b")
# "last week" or "past 3 days".
_RECENT = re.compile(rf"\b(last|past|previous|this) (?:{_COUNT} )?{_UNIT}\b")
# "yesterday" or "on friday".
_NAMED_DAY = re.compile(
    rf"\b(?:today|yesterday|last night|(?:last|on|this) (?P<weekday>{'|'.join(_WEEKDAYS)}))\b"
)


class Period(NamedTuple):
    """A span of Unix time."""

    start: float
    end: float
    # Tolerance in seconds, since the asker may misremember or be in another time zone.
    slack: float = DAY_SECONDS


class _Date(NamedTuple):
    """A date as it was written, which may not exist."""

    year: int
    month: int
    # 0 stands for the whole month.
    day: int


def asks_when(question: str) -> bool:
    return _ASKS_WHEN.search(question) is not None


def periods_in(question: str, now: datetime, years: Sequence[int]) -> list[Period]:
    """List the dates that a question names or, if it has none, phrases such as "last week".

    A date without a year is looked for in each of `years`. Days are those of the zone of `now`.
    """
    if dated := _dated_periods(question, years, now.tzinfo):
        return dated
    return _relative_periods(question.lower(), now)


def nearness(times: NDArray[np.int64], periods: Sequence[Period]) -> Scores:
    """Score each time: 1 inside a period, fading towards 0 before it, and more slowly after it."""
    best = np.zeros(len(times))
    for period in periods:
        too_early = (period.start - times) / period.slack
        too_late = (times - period.end) / max(period.slack, _AFTERMATH_SECONDS)
        distance = np.maximum(np.maximum(too_early, too_late), 0)
        best = np.maximum(best, np.exp(-distance))
    return best


def _dated_periods(question: str, years: Sequence[int], zone: tzinfo | None) -> list[Period]:
    dates = _iso_dates(question) + _written_dates(question, years)
    if dates:
        return [_period_of_date(date, zone) for date in dates if _exists(date)]
    return [_period_of_year(int(year), zone) for year in _WHOLE_YEAR.findall(question)]


def _iso_dates(question: str) -> list[_Date]:
    return [
        _Date(int(year), int(month), int(day or 0))
        for year, month, day in _ISO_DATE.findall(question)
    ]


def _written_dates(question: str, years: Sequence[int]) -> list[_Date]:
    dates = []
    for match in _WRITTEN_DATE.finditer(question):
        name = match["month"]
        day = match["day_before"] or match["day_after"]
        has_a_number = day or match["year"]
        if not has_a_number and not _is_meant_as_a_month(name, question[: match.start()]):
            continue
        month = _MONTH_NUMBERS[name[:_ABBREVIATION_CHARS].lower()]
        possible_years = [int(match["year"])] if match["year"] else years
        dates += [_Date(year, month, int(day or 0)) for year in possible_years]
    return dates


def _is_meant_as_a_month(name: str, text_before: str) -> bool:
    """Say whether a name with no day or year is a month: "in May" is, but "it may" is not."""
    if not _ENDS_WITH_MONTH_CUE.search(text_before):
        return False
    return name.istitle() or len(name) > _ABBREVIATION_CHARS


def _exists(date: _Date) -> bool:
    return 1 <= date.month <= len(MONTHS) and date.day <= _days_in_month(date)


def _days_in_month(date: _Date) -> int:
    _, days = calendar.monthrange(date.year, date.month)
    return days


def _period_of_date(date: _Date, zone: tzinfo | None) -> Period:
    if date.day:
        first_day = date.day
        days = 1
    else:
        first_day = 1
        days = _days_in_month(date)
    start = datetime(date.year, date.month, first_day, tzinfo=zone)
    # Adding days to a local time keeps it at midnight when the clocks change.
    end = start + timedelta(days=days)
    return Period(start.timestamp(), end.timestamp())


def _period_of_year(year: int, zone: tzinfo | None) -> Period:
    start = datetime(year, 1, 1, tzinfo=zone).timestamp()
    return Period(start, start + _LEAP_YEAR_DAYS * DAY_SECONDS)


def _relative_periods(question: str, now: datetime) -> list[Period]:
    periods = []
    for count, unit in _AGO.findall(question):
        periods.append(_period_ago(count, unit, now))
    for which, count, unit in _RECENT.findall(question):
        periods.append(_recent_period(which, count, unit, now))
    for match in _NAMED_DAY.finditer(question):
        days = _days_since_named_day(match, now)
        periods.append(_days_back(now, days, days, _NAMED_DAY_SLACK_DAYS))
    return periods


def _period_ago(count: str, unit: str, now: datetime) -> Period:
    """Read "two weeks ago" as that day, give or take a quarter of the unit."""
    unit_days = _UNIT_DAYS[unit]
    days = _number(count) * unit_days
    margin = unit_days // 4
    return _days_back(now, days + margin, days - margin, slack_days=max(unit_days / 4, 1))


def _recent_period(which: str, count: str, unit: str, now: datetime) -> Period:
    """Read "this week" and "last week" by the calendar, and "past 3 weeks" as up to today."""
    unit_days = _UNIT_DAYS[unit]
    elapsed = _days_into(unit, now)
    if count or which == "past" or elapsed is None:
        unit_count = _number(count) if count else 1
        return _days_back(now, unit_count * unit_days, 0)
    if which == "this":
        return _days_back(now, elapsed, 0)
    return _days_back(now, elapsed + unit_days, elapsed + 1)


def _days_into(unit: str, now: datetime) -> int | None:
    """Count the days since the present week, month or year began. Other units have no start."""
    if unit in ("week", "weekend"):
        return now.weekday()
    if unit == "month":
        return now.day - 1
    if unit == "year":
        return now.timetuple().tm_yday - 1
    return None


def _days_since_named_day(match: re.Match[str], now: datetime) -> int:
    if weekday := match["weekday"]:
        days = (now.weekday() - _WEEKDAYS.index(weekday)) % len(_WEEKDAYS)
        # On a Friday, "last Friday" is a week ago.
        return days if days > 0 else len(_WEEKDAYS)
    return 0 if match.group() == "today" else 1


def _days_back(now: datetime, first: int, last: int, slack_days: float = 1) -> Period:
    """Return the whole days from `first` days ago to `last` days ago. Today is 0 days ago."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    first_day = midnight - timedelta(days=min(first, _MAX_DAYS_BACK))
    last_day = midnight - timedelta(days=min(last, _MAX_DAYS_BACK))
    end = last_day + timedelta(days=1)
    return Period(first_day.timestamp(), end.timestamp(), slack_days * DAY_SECONDS)


def _number(count: str) -> int:
    return _NUMBERS[count] if count in _NUMBERS else int(count)
