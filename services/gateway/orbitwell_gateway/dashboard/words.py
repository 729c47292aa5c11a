"""The dashboard's words: a folder for each subject, in which every language has a file with the same keys."""

import re
import tomllib
from datetime import date
from functools import cache
from importlib.resources import files

from starlette.requests import HTTPConnection

from orbitwell_common.text.lists import LANGUAGES
from orbitwell_gateway.dashboard.explaining import explained


class Words:
    def __init__(self, language: str) -> None:
        self.language = language
        self.table: dict[str, str] = {
            f"{name}.{key}": text
            for subject in (files(__package__) / "words").iterdir()
            if subject.is_dir()
            for name, section in tomllib.loads((subject / f"{language}.toml").read_text(encoding="utf-8")).items()
            for key, text in section.items()
        }

    def say(self, key: str, **values: object) -> str:
        """`{name}` is filled in. A text may give two forms, as `one|several`, between which `n` chooses."""
        forms = self.table[key].split("|")
        return forms[0 if values.get("n") == 1 else -1].format(**values)

    def term(self, section: str, name: object) -> str:
        """The word for one of the API's names. One that has none, such as a user's own relation, stays as it is."""
        return self.table.get(f"{section}.{name}", str(name))

    def explain_to_a_form(self, message: str) -> str:
        """An error's message in these words. Its fields stay in backticks, for a form to put its labels there."""
        return explained(message, self.language) or self.say("shell.failed", message=message)

    def explain(self, message: object) -> str:
        def label(field: re.Match[str]) -> str:
            return self.say("shell.label", name=self.term("label", field[1]))

        return re.sub(r"`([\w.]+)`", label, self.explain_to_a_form(str(message)))

    def section(self, name: str) -> dict[str, str]:
        return {key.partition(".")[2]: text for key, text in self.table.items() if key.startswith(f"{name}.")}

    def date(self, day: date, form: str = "day") -> str:
        month, weekday = self.say("date.months").split()[day.month - 1], self.weekdays()[day.weekday()]
        return self.say(f"date.{form}", year=day.year, month=month, day=day.day, weekday=weekday)

    def weekdays(self) -> list[str]:
        return self.say("date.weekdays").split()


@cache
def words_of(language: str) -> Words:
    return Words(language)


def words_for(http: HTTPConnection) -> Words:
    return words_of(choose_language(http.cookies.get("orbitwell_language"), http.headers.get("accept-language", "")))


def choose_language(chosen: str | None, accepted: str) -> str:
    """The one that was chosen, else the first that the browser names."""
    named = re.findall(r"(?:^|,)\s*([a-z]{2})\b", accepted.lower())
    return next(language for language in (chosen, *named, LANGUAGES[0]) if language in LANGUAGES)
