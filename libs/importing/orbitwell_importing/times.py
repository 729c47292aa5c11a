"""Times as people and programs spell them, turned into ISO 8601. What could be read in two ways is never guessed."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.text.lists import word_list
from orbitwell_importing.reading import DATES, ZONE, DateOrder, Reading, ZoneNeeded

_MONTHS = word_list("orbitwell_importing", "months")
_AFTERNOON = word_list("orbitwell_importing", "afternoon")
_HALF_DAY = "|".join(map(re.escape, [*word_list("orbitwell_importing", "morning"), *_AFTERNOON]))
_CLOCK = re.compile(
    rf"(?:(?<=\d)t|at |(?P<before>{_HALF_DAY}) ?)?(?<!\d)(?P<hour>\d\d?)(?::|[時时点])(?P<minute>\d\d)?分?"
    rf"(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?秒?)? ?(?P<after>{_HALF_DAY})? ?"
    r"(?P<zone>z|utc|gmt|jst)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?!\d))?(?: \([^)]*\))?"
)
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?|\(.{1,3}\)|.曜日?|(?:星期|周).")
_NUMERIC = re.compile(r"(\d{1,4}) ?([-/. ]) ?(\d\d?) ?\2 ?(\d{1,4})\.?")
_SPREADSHEET_DAYS, _SPREADSHEET_ZERO = (10_000, 100_000), date(1899, 12, 30)
# The year before each era's first. Excel writes one in full or by its letter.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "r": 2018, "h": 1988, "s": 1925}
_ERA = re.compile(rf"^\s*({'|'.join(_ERAS)})(\d\d?|元)(?=\s?[年./])")


class Ambiguous(Invalid):
    """It is a date, but which one takes the person to say."""


def order_shown_by(text: str) -> DateOrder | None:
    """25/03/2024 shows how the other dates of its column are meant."""
    if parts := re.match(r"\s*(\d\d?)[-/](\d\d?)[-/]\d{4}", text):
        return "dmy" if int(parts[1]) > 12 else "mdy" if int(parts[2]) > 12 else None
    return None


class Times:
    """`infer` is asked for the order of day and month only when a date leaves it open."""

    def __init__(self, reading: Reading, infer: Callable[[], DateOrder | None] = lambda: None) -> None:
        self.reading = reading
        self._infer = infer

    def read(self, value: object, place: str) -> str:
        """A bare date stays one, and so belongs to that day in any zone."""
        found = self.stated(value)
        if isinstance(found, datetime) and found.tzinfo is None:
            if zone := self.reading.options.time_zone:
                return found.replace(tzinfo=ZoneInfo(zone)).isoformat()
            if self.reading.options.ask_zone and self.reading.space_zone == "UTC":
                raise ZoneNeeded(place)
            named = f", {self.reading.space_zone}" if self.reading.space_zone else ""
            self.reading.notice(
                f"Times without an offset are read in the space's time zone{named}. Name another with {ZONE}.", place
            )
        return found.isoformat()

    def stated(self, value: object) -> date:
        """A date, or a time with the offset that it has, if any."""
        text = " ".join(unicodedata.normalize("NFKC", str(value)[:80]).replace("−", "-").strip("'\"[] ").split())
        try:
            found = _from_number(text) or self._from_words(text)
            if not 1000 <= found.year <= 9000:
                raise ValueError
        except Ambiguous:
            raise
        except (ValueError, OverflowError, OSError):
            raise Invalid(f"{text!r} is not a date. Write it like 2026-03-14 or 2026-03-14T21:05+09:00.") from None
        return found

    def _from_words(self, text: str) -> date:
        with suppress(ValueError):
            return date.fromisoformat(text)
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
        clock = _CLOCK.search(lower := text.lower())
        day = self._day(_CLOCK.sub(" ", lower, count=1), text)
        return datetime.combine(day, _time_of_day(clock)) if clock else day

    def _day(self, text: str, written: str) -> date:
        text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|,|\bof\b", " ", _WEEKDAY.sub(" ", text))
        text = _ERA.sub(lambda era: str(_ERAS[era[1]] + int(era[2].replace("元", "1"))), text)
        text = re.sub(r"(\d+) ?年 ?(\d+) ?月 ?(\d+) ?[日号]", r"\1-\2-\3", " ".join(text.split()))
        if name := re.search(r"[a-z]{3,}", text):
            (month,) = (number for number, each in enumerate(_MONTHS, 1) if each.startswith(name[0]))
            day, year = sorted(re.findall(r"[^-/. ]+", text.replace(name[0], " ")), key=lambda part: len(part) == 4)
            return date(_year(year), month, int(day))
        if not (parts := _NUMERIC.fullmatch(text)):
            raise ValueError
        numbers = parts[1], parts[3], parts[4]
        order = "ymd" if len(numbers[0]) == 4 else self._order(numbers, parts[2], written)
        named = dict(zip(order, numbers, strict=True))
        return date(_year(named["y"]), int(named["m"]), int(named["d"]))

    def _order(self, numbers: tuple[str, str, str], separator: str, written: str) -> DateOrder:
        if chosen := self.reading.options.dates:
            return chosen
        if len(numbers[2]) != 4:
            raise Ambiguous(f"{written!r} does not show which number is the year. Choose with {DATES}.")
        if separator == "." or int(numbers[0]) == int(numbers[1]):
            return "dmy"
        if order := order_shown_by("/".join(numbers)) or self._infer():
            return order
        raise Ambiguous(f"{written!r} is ambiguous: the day or the month may come first. Choose with {DATES}.")


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) > 2 else 2000 if int(digits) < 69 else 1900)


def _time_of_day(clock: re.Match[str]) -> time:
    hour, zone = int(clock["hour"]), None
    if half := clock["before"] or clock["after"]:
        hour = hour % 12 + 12 * (half in _AFTERNOON)
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        zone = timezone(offset if clock["sign"] == "+" else -offset)
    elif clock["zone"]:
        zone = timezone(timedelta(hours=9)) if clock["zone"] == "jst" else UTC
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, zone)


def _from_number(text: str) -> date | None:
    """20260314, a spreadsheet's count of days, or seconds since 1970 or thousandths of those."""
    if re.fullmatch(r"\d[.,]\d{1,7}[eE]\+?\d+", text):
        raise Ambiguous(f"{text!r} is a time that a spreadsheet has rounded. Save the column as whole numbers.")
    if not re.fullmatch(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?", text):
        return None
    if digits := re.fullmatch(r"((?:19|20)\d{6})(\d{4}|\d{6})?", text):
        day = date.fromisoformat(digits[1])
        return datetime.combine(day, time.fromisoformat(digits[2])) if digits[2] else day
    number = float(text.replace(",", "."))
    if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]:
        days = timedelta(seconds=round(number * 86_400))
        return _SPREADSHEET_ZERO + days if number.is_integer() else datetime.combine(_SPREADSHEET_ZERO, time()) + days
    if not 1e8 <= number < 1e20:
        raise ValueError
    while number >= 1e11:
        number /= 1000
    return datetime.fromtimestamp(number, UTC)
