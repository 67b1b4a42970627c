"""Read the days and times that `--since` and `--until` are given, on this machine's clock."""

import contextlib
import re
from datetime import date, datetime, time, timedelta

from teamlore.errors import InvalidRequest

_DAYS_BACK = {"today": 0, "yesterday": 1}
# Such as 3d, 2w, "3 days" or "2 weeks ago".
_AGE = re.compile(r"(?P<count>\d{1,4}) ?(?P<unit>d|days?|w|weeks?)(?: ago)?")


def start_of(text: str | None) -> str | None:
    """Return the ISO time at which `--since` starts. A day starts at its local midnight."""
    return None if text is None else _moment(text, "--since", time.min)


def end_of(text: str | None) -> str | None:
    """Return the ISO time at which `--until` ends. A day is included whole."""
    return None if text is None else _moment(text, "--until", time.max)


def _moment(text: str, option: str, time_of_day: time) -> str:
    try:
        day = _day(text.strip().lower())
        moment = datetime.combine(day, time_of_day) if day else datetime.fromisoformat(text.strip())
        return moment.astimezone().isoformat()
    except (ValueError, OverflowError):
        raise InvalidRequest(
            f"{option} {text!r} is not a day or a time, such as 2026-01-31, "
            "'2026-01-31 09:30', yesterday, 3d or 2w."
        ) from None


def _day(text: str) -> date | None:
    today = datetime.now().astimezone().date()
    if text in _DAYS_BACK:
        return today - timedelta(days=_DAYS_BACK[text])
    if age := _AGE.fullmatch(text):
        unit = timedelta(weeks=1) if age["unit"].startswith("w") else timedelta(days=1)
        return today - int(age["count"]) * unit
    with contextlib.suppress(ValueError):
        return date.fromisoformat(text)
    return None
