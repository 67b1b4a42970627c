"""The periods that a question names, in English, and how near a moment is to one."""

import calendar
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teamlore.common.tokens import terms

_DAY = 86_400
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = {
    word: number
    for number, word in enumerate("one two three four five six seven eight nine ten".split(), 1)
} | {"a": 1, "an": 1, "couple": 2, "few": 3, "eleven": 11, "twelve": 12}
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
ASKS_WHEN = re.compile(
    r"^\W*(?:since )?when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b", re.I
)

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split())
_ORDINAL = r"(\d{1,2})(?:st|nd|rd|th)?"
_WRITTEN = re.compile(
    rf"\b(?:{_ORDINAL} (?:of )?)?({_MONTH})\b\.?(?: {_ORDINAL}\b)?(?:,? ?((?:19|20)\d\d)\b)?",
    re.I | re.ASCII,
)
_ISO = re.compile(r"\b((?:19|20)\d\d)-(\d\d)(?:-(\d\d))?\b")
_YEAR = re.compile(r"\b(?:in|during|of|from) ((?:19|20)\d\d)\b", re.I)
_COUNT = rf"(\d{{1,3}}|{'|'.join(_NUMBERS)})(?: of)?"
_UNIT = f"({'|'.join(_UNIT_DAYS)})s?"
_AGO = re.compile(rf"\b{_COUNT} {_UNIT} ago\b")
_RECENT = re.compile(rf"\b(last|past|previous|this) (?:{_COUNT} )?{_UNIT}\b")
_NAMED_DAY = re.compile(
    rf"\b(?:today|yesterday|last night|(?:last|on|this) ({'|'.join(_WEEKDAYS)}))\b"
)


class Period(NamedTuple):
    """In Unix time."""

    start: float
    end: float
    # How far off the person's memory, or their time zone, may be.
    slack: float = _DAY


def periods_in(question: str, now: datetime, years: Sequence[int]) -> list[Period]:
    """A date without a year is looked for in each of `years`."""
    dated = list(_dated(question, years))
    return dated or list(_relative(question.lower(), now))


def nearness(times: NDArray[np.int64], periods: Sequence[Period]) -> NDArray[np.float64]:
    """1 inside a period. It fades more slowly afterwards, when people still talk of it."""
    near = np.zeros(len(times))
    for start, end, slack in periods:
        distance = np.maximum((start - times) / slack, (times - end) / max(slack, 4 * _DAY))
        near = np.maximum(near, np.exp(-np.maximum(distance, 0)))
    return near


def _dated(question: str, years: Sequence[int]) -> Iterator[Period]:
    dates = [(int(year), int(month), int(day or 0)) for year, month, day in _ISO.findall(question)]
    for found in _WRITTEN.finditer(question):
        before, name, after, year = found.groups()
        # Alone, "may" and "dec" are other words.
        led_in = re.search(
            r"\b(?:in|of|during|since|early|late|last|mid) $", question[: found.start()]
        )
        if before or after or year or (led_in and (name.istitle() or len(name) > 3)):
            month = [each[:3] for each in _MONTHS.split()].index(name[:3].lower()) + 1
            day = int(before or after or 0)
            dates += ((each, month, day) for each in ([int(year)] if year else years))
    for year, month, day in dates:
        if 1 <= month <= 12 and day <= (days := calendar.monthrange(year, month)[1]):
            start = datetime(year, month, day or 1, tzinfo=UTC).timestamp()
            yield Period(start, start + (1 if day else days) * _DAY)
    for named in [] if dates else _YEAR.findall(question):
        start = datetime(int(named), 1, 1, tzinfo=UTC).timestamp()
        yield Period(start, start + 366 * _DAY)


def _relative(question: str, now: datetime) -> Iterator[Period]:
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)

    def days_back(first: float, last: float, slack: float = 1) -> Period:
        start, end = (midnight - timedelta(days=days) for days in (first, last - 1))
        return Period(start.timestamp(), end.timestamp(), slack * _DAY)

    for count, unit in _AGO.findall(question):
        days, size = _number(count) * _UNIT_DAYS[unit], _UNIT_DAYS[unit]
        yield days_back(
            min(days + size // 4, 36_500), min(days - size // 4, 36_500), max(size / 4, 1)
        )
    for which, count, unit in _RECENT.findall(question):
        size = _UNIT_DAYS[unit]
        elapsed = {7: now.weekday(), 30: now.day - 1, 365: now.timetuple().tm_yday - 1}.get(size)
        if count or which == "past" or elapsed is None:
            yield days_back(min(_number(count or "1") * size, 36_500), 0)
        elif which == "this":
            yield days_back(elapsed, 0)
        else:
            yield days_back(elapsed + size, elapsed + 1)
    for found in _NAMED_DAY.finditer(question):
        back = int(found[0] != "today")
        if found[1] in _WEEKDAYS:
            back = (now.weekday() - _WEEKDAYS.index(found[1]) - 1) % 7 + 1
        yield days_back(back, back, 0.5)


def _number(count: str) -> int:
    return _NUMBERS.get(count) or int(count)
