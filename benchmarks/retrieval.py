"""How often recall finds the evidence."""

from collections.abc import Iterable, Sequence
from statistics import mean

from benchmarks.corpora import Dialogue, Passages, Question
from benchmarks.instance import Instance, Space

Figures = dict[str, float]


def found_share(space: Space, question: Question, depths: Sequence[int] = (1, 5, 10)) -> dict[int, float]:
    """For each k, the share of the question's evidence among the first k hits."""
    refs = [hit["ref"] for hit in space.recall(question.text, k=max(depths))]
    return {k: len(question.evidence.intersection(refs[:k])) / len(question.evidence) for k in depths}


def measure(instance: Instance, dialogues: Iterable[Dialogue], passage_sets: Iterable[Passages]) -> Figures:
    figures: Figures = {}
    shares = [found_share(instance.space(file.name), question) for file in dialogues for question in file.questions]
    if shares:
        figures |= {f"LoCoMo recall@{k} ({len(shares)} questions)": mean(row[k] for row in shares) for k in (5, 10)}
    for file in passage_sets:
        shares = [found_share(instance.space(file.name), question) for question in file.questions]
        figures |= {
            f"{file.name} hit@{k} ({len(shares)} questions)": mean(row[k] for row in shares) for k in (1, 5, 10)
        }
    return figures
