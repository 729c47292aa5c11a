"""How many invented secrets are masked, and how much else is. The secrets and the harmless texts are model-written."""

import json
import random
import re
import string
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.retrieval import Figures
from orbitwell_common.text.secrets import find, mask
from orbitwell_common.text.terms import terms

_LETTERS = string.ascii_letters + string.digits
_ALPHABETS = {
    "62": _LETTERS,
    "hex": "0123456789abcdef",
    "b64": _LETTERS + "+/",
    "url": _LETTERS + "-_",
    "upper": string.ascii_uppercase + string.digits,
    "digits": string.digits,
}
_TEMPLATE = re.compile(rf"<({'|'.join(_ALPHABETS)}):(\d+)>|<card:(\d+):(\d+)(?::(space|dash))?>")
_DRAWS = 10


def measure(data: Path) -> Figures:
    """The rules were corrected on the first file, and never on the second."""
    sets = json.loads(Path(__file__).with_name("secrets.json").read_text(encoding="utf-8"))
    unseen = json.loads(Path(__file__).with_name("secrets_unseen.json").read_text(encoding="utf-8"))
    dice = random.Random(0)
    shares: defaultdict[str, list[float]] = defaultdict(list)
    for cases, label in ((sets["secrets"], "masked, seen"), (unseen, "masked, unseen")):
        for case in cases:
            share = mean(is_masked(case["text"], case["secret"], dice) for _ in range(_DRAWS))
            for group in ("", f", {case['kind']}", f", {case['language']}"):
                shares[label + group].append(share)
    for case in sets["harmless"]:
        shares["changed, harmless"].append(mean(bool(find(drawn(case["text"], dice))) for _ in range(_DRAWS)))
    texts = list(_real_turns(data))
    for file, text in texts:
        changed = bool(find(text))
        shares["changed, real turns"].append(changed)
        shares[f"changed, real turns, {file}"].append(changed)
    figures = {f"{name}, of {len(found)}": mean(found) for name, found in sorted(shares.items())}
    if texts:
        seconds = []
        for work in (mask, terms):
            started = time.perf_counter()
            for _, text in texts:
                work(text)
            seconds.append(time.perf_counter() - started)
        figures["time to mask them, over the time to tokenise them"] = seconds[0] / seconds[1]
    return figures


def is_masked(text: str, secret: str, dice: random.Random) -> bool:
    """Only if no part of it that was drawn, or no letter or digit of a chosen one, is left."""
    before, after = (drawn(part, dice) for part in text.split("{secret}", 1))
    value = ""
    telling: list[int] = []
    for literal, template in re.findall(r"(?s)(.*?)(<\w+:[\w:]+>|\Z)", secret):
        value += literal
        telling += range(len(value), len(value := value + drawn(template, dice)))
    telling = telling or list(range(len(value)))
    spans = find(before + value + after.replace("{secret}", value))
    return all(any(start <= len(before) + at < end for start, end in spans) for at in telling if value[at].isalnum())


def drawn(text: str, dice: random.Random) -> str:
    """With templates such as `<hex:32>` filled in, so that the repository holds nothing that looks like a key."""

    def fill(template: re.Match[str]) -> str:
        if template[1]:
            return "".join(dice.choices(_ALPHABETS[template[1]], k=int(template[2])))
        number = template[3] + "".join(dice.choices(string.digits, k=int(template[4]) - len(template[3]) - 1))
        total = sum(sum(divmod(2 * int(digit), 10)) for digit in number[::-2]) + sum(map(int, number[-2::-2]))
        gap = {"space": " ", "dash": "-", None: ""}[template[5]]
        return gap.join(re.findall(r"\d{1,4}", number + str(-total % 10)))

    return _TEMPLATE.sub(fill, text)


def _real_turns(data: Path) -> Iterator[tuple[str, str]]:
    """Each different text once."""
    for file in sorted((data / "lives").glob("*.jsonl")):
        lives = [json.loads(line) for line in file.read_bytes().splitlines()]
        turns = (turn["text"] for life in lives for chat in life["conversations"] for turn in chat["turns"])
        yield from ((file.stem, text) for text in dict.fromkeys(turns))
