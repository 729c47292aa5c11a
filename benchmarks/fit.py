"""Fit the weights of the ranking and of the gate, and show what each signal earns."""

import argparse
import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from statistics import mean

import numpy as np
from numpy.typing import NDArray

from benchmarks import corpora
from benchmarks.datasets import Dataset, load_datasets
from orbitwell_common.messages.finding import RunTrials
from orbitwell_common.models.local import LocalEmbedder
from orbitwell_common.models.port import Embedder
from orbitwell_common.settings import Settings
from orbitwell_gate.calibration import FALSE_ALARMS, Group, Trial, built_in_examples, levelled, rates, regress
from orbitwell_gate.confidence import FITTED, NAMED
from orbitwell_recall.search import ranking
from orbitwell_recall.search.rerankers import LocalReranker
from orbitwell_recall.search.steps import Embed, Question, Rerank, Search, no_meaning
from orbitwell_recall.search.trials import NOW, findings, run_trials

Weights = dict[str, float]

RANKING = (
    *("meaning", "words", "rare_words", "concepts", "window", "speaker", "answer", "asks"),
    *("period", "names_day", "asked_meaning", "conversation_meaning", "conversation_words"),
)
GATE = {
    "meaning": ("meaning", "foreign_meaning"),
    "standing": ("score", "lead", "behind", "size"),
    "what matches": (
        *("matched", "strongest", "statement_strongest", "complete"),
        *("window", "words", "concepts", "conversation_words"),
    ),
    "what is missing": (
        *("lacking", "lacking_name", "lacking_unseen", "lacking_answer"),
        *("statement_lacking", "impersonal_lacking"),
    ),
    "wording": ("question", "first_person"),
    "the kind of prompt": (
        *("past_odds", "asks_advice", "sets_a_task", "long_prompt"),
        *("past_turn", "advice_turn", "task_turn", "past_lacking"),
    ),
    "facts": ("stated", "on_topic"),
    "dates": ("off_period", "retold"),
    "the kind of text": ("turn", "length", "foreign", "speaker"),
}
# These hardly vary within one of the two kinds of prompt, so their weights there would be accidents.
_NOT_FOR_NAMED = (
    "statement",
    "foreign",
    "impersonal",
    "complete",
    "size",
    "turn",
    *GATE["wording"],
    *GATE["the kind of prompt"],
    *GATE["facts"],
)
_ONLY_FOR_NAMED = ("speaker", *GATE["dates"])
# Reference passages are there so that a clear match passes whatever the wording. They are not what most people store.
# In a long working chat a related card does no harm to a question that nothing answers.
_EMPHASIS: dict[tuple[str, Group | None], float] = {
    ("passages", None): 0.3,
    ("work", "unanswerable"): 0.3,
    ("work", "answerable"): 2.0,
}
_LOCOMO_FALSE_ALARMS = 0.08
# A question about the past that gets the user's own related words, quoted and dated, is not misled by them.
_CHAT_FALSE_ALARMS = 0.2
_FOLDS = 3


@dataclass(frozen=True)
class Listing:
    """One answerable prompt's pool: a row of signals and a ref for each candidate."""

    dataset: Dataset
    signals: NDArray[np.float64]
    refs: list[str | None]
    evidence: frozenset[str]

    def found(self, weights: Weights, k: int) -> float:
        order = np.argsort(-self.signals @ np.array([weights.get(name, 0.0) for name in RANKING]))
        return len(self.evidence.intersection(list(dict.fromkeys(self.refs[row] for row in order))[:k])) / len(
            self.evidence
        )


async def listings(dataset: Dataset, embed: Embed) -> list[Listing]:
    state, made = dataset.store.state, []
    search = Search(state, dataset.store.index, embed)
    for _, prompt, evidence in dataset.prompts:
        if evidence:
            parsed = search.parsed_queries(Question(prompt, NOW, 0))[0]
            pool, signals = await search.measured(parsed, await embed(parsed.text), None)
            # An item stands for itself by its best moment, or all of a long text's moments would count as evidence.
            order = np.argsort(signals["words"] + 3 * signals["meaning"]).tolist()
            rows = {pool.entries[row].id: row for row in order}
            table = np.array([signals[name] for name in RANKING]).T[list(rows.values())]
            made.append(Listing(dataset, table, [state.item(id).ref for id in rows], evidence))
    return made


def fit_ranking(pools: Sequence[Listing], names: Sequence[str]) -> Weights:
    """Maximise the softmax likelihood of the evidence within each pool, by Newton's method."""
    columns = [RANKING.index(name) for name in names]
    data = [(pool.signals[:, columns], np.array([ref in pool.evidence for ref in pool.refs])) for pool in pools]
    weights = np.zeros(len(names))
    for _ in range(12):
        slope, curvature = 0.3 * weights, 0.3 * np.eye(len(names))
        for x, right in data:
            if right.any():
                odds = np.exp(x @ weights - (x @ weights).max())
                p = odds / odds.sum()
                # Half way between the best of the evidence and all of it.
                aim = (right * odds / odds[right].sum() + right / right.sum()) / 2
                slope += (p - aim) @ x
                curvature += (x.T * p) @ x - np.outer(p @ x, p @ x)
        step = np.linalg.solve(curvature, slope)
        weights -= step / max(1.0, np.abs(step).max() / 2)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def _fold(dataset: Dataset) -> int:
    """A person's notes are held out in all their forms at once. The passage sets are never held out."""
    return int(dataset.name) % _FOLDS if dataset.name.isdigit() else -1


def ranking_row(pools: Sequence[Listing], names: Sequence[str]) -> list[float]:
    fits = [fit_ranking([pool for pool in pools if _fold(pool.dataset) != fold], names) for fold in range(_FOLDS)]
    columns = (("LoCoMo", 5), ("LoCoMo", 10), ("passages", 1), ("notes", 2))
    return [mean(p.found(fits[_fold(p.dataset)], k) for p in pools if p.dataset.kind == kind) for kind, k in columns]


Tried = list[tuple[Dataset, Trial]]


async def trials(datasets: Sequence[Dataset], embed: Embed, weights: Weights, rerank: Rerank | None = None) -> Tried:
    tried = []
    for dataset in datasets:
        search = Search(dataset.store.state, dataset.store.index, embed, rerank=rerank, weights=weights)
        tried += [(dataset, Trial.of(*prompt, await findings(search, prompt[1]))) for prompt in dataset.prompts]
    return tried


def _emphasis(dataset: Dataset, trial: Trial) -> float:
    return _EMPHASIS.get((dataset.kind, trial.group), _EMPHASIS.get((dataset.kind, None), 1.0))


def fit_gate(tried: Tried, names: Sequence[str]) -> Weights:
    named = [NAMED + name for name in ("bias", *names) if not name.startswith(_NOT_FOR_NAMED)]
    others = [name for name in ("bias", *names) if name not in _ONLY_FOR_NAMED]
    weighted = [replace(trial, emphasis=trial.emphasis * _emphasis(dataset, trial)) for dataset, trial in tried]
    weights = regress(weighted, dict.fromkeys((*others, *named), 0.0), 0.3)
    weights = levelled((trial for dataset, trial in tried if dataset.kind == "notes"), weights, FALSE_ALARMS)
    chats = [trial for dataset, trial in tried if dataset.kind == "chats"]
    for _ in range(3 * ("past_turn" in weights)):  # it moves only some of the prompts, so one step falls short
        weights = levelled(chats, weights, _CHAT_FALSE_ALARMS, "past_turn")
    dialogues = (trial for dataset, trial in tried if dataset.kind == "LoCoMo")
    return levelled(dialogues, weights, _LOCOMO_FALSE_ALARMS, NAMED + "bias")


def gate_rates(tried: Tried, names: Sequence[str]) -> dict[str, dict[Group, float]]:
    """Each dataset is judged by weights that were fitted without it."""
    fits = [fit_gate([pair for pair in tried if _fold(pair[0]) != fold], names) for fold in range(_FOLDS)]
    spoke: dict[str, dict[Group, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for dataset, trial in tried:
        spoke[dataset.kind][trial.group].append(trial.spoke(fits[_fold(dataset)]))
    return {kind: {group: mean(each) for group, each in groups.items()} for kind, groups in spoke.items()}


def ablate(title: str, parts: Mapping[str, Sequence[str]], row: Callable[[list[str]], list[float]]) -> None:
    print(title)
    for left_out in ("nothing", *parts):
        names = [name for part, names in parts.items() if part != left_out for name in names]
        print(f"| {left_out} | {' | '.join(f'{figure:.3f}' for figure in row(names))} |", flush=True)


def _write(package: str, name: str, content: object) -> None:
    Path(str(files(package) / name)).write_text(json.dumps(content, indent=1) + "\n")


async def fit(options: argparse.Namespace, embedder: Embedder) -> None:
    examples, embed = built_in_examples(), embedder.embed_query
    datasets = await load_datasets(corpora.dialogues(options.data), corpora.passages(options.data), examples, embedder)
    pools = [
        pool
        for dataset in datasets
        if dataset.kind not in ("ten notes", "work")
        for pool in await listings(dataset, embed)
    ]
    weights = fit_ranking(pools, RANKING) if options.write else ranking.FITTED
    tried = await trials(datasets, embed, ranking.WEIGHTS | weights)
    names = [name for part in GATE.values() for name in part]
    if options.write:
        models = dict(FITTED.weights)
        models["meaning"] = fit_gate(tried, names)
        models["words"] = fit_gate(
            await trials(datasets, no_meaning, ranking.WEIGHTS | weights),
            [n for n in names if n not in GATE["meaning"]],
        )
        if options.reranker:
            reranked = await trials(
                datasets, embed, ranking.WEIGHTS | weights, LocalReranker(options.reranker, Settings(data=Path())).score
            )
            models["reranker"] = fit_gate(reranked, [*names, "reranker"])
            print("With the reranker, held out:", gate_rates(reranked, [*names, "reranker"]))
        results = await run_trials(RunTrials(tuple(example.trial_store() for example in examples), ()), embedder, None)
        _write("orbitwell_recall.search", "ranking.json", weights)
        _write("orbitwell_gate", "confidence.json", {"quantiles": results.quantiles, "weights": models})
        print(
            "Fitted:", rates((trial for _, trial in tried), models["meaning"]), "\nHeld out:", gate_rates(tried, names)
        )
        return

    def gate_row(names: list[str]) -> list[float]:
        by_kind = gate_rates(tried, names)
        return [rate for kind in ("LoCoMo", "notes") for rate in by_kind[kind].values()]

    ablate(
        "Ranking without: LoCoMo recall@5, @10; passages hit@1; notes recall@2",
        {name: [name] for name in RANKING},
        lambda names: ranking_row(pools, names),
    )
    ablate("Gate without: answerable, unanswerable, off-topic on LoCoMo, then on notes", GATE, gate_row)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--write", action="store_true", help="replace the weights in the source, instead of ablating")
    parser.add_argument("--reranker", metavar="MODEL", help="with --write, also fit the model for a reranker")
    asyncio.run(fit(parser.parse_args(), LocalEmbedder(Settings(data=Path()))))
