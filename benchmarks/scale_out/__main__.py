"""Measure how replicas share the data, and how far spaces keep out of each other's way."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import corpora
from benchmarks.scale_out import erasing, importing, replicas
from benchmarks.speed.texts import Texts

_PARTS = ("replicas", "erasing", "fairness", "importing")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale_out", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--only", action="append", choices=_PARTS)
    parser.add_argument("--topology", choices=("serve", "up"), default="serve", help="for all parts but `replicas`")
    parser.add_argument("--tokens", type=int, default=10_000_000, help="the size of the import that is timed")
    options = parser.parse_args()
    if not (dialogues := corpora.dialogues(options.data)):
        parser.error(f"{options.data} has no locomo/*.json")
    texts, chats = Texts.of(dialogues), options.data / "lives" / "long-chats.jsonl"
    for part in options.only or _PARTS:
        with tempfile.TemporaryDirectory() as folder:
            match part, Path(folder):
                case "replicas", scratch:
                    figures = replicas.measure(scratch, texts)
                case "erasing", scratch:
                    figures = erasing.measure(scratch, options.topology, texts)
                case "fairness", scratch:
                    figures = importing.chat_beside(scratch, options.topology, chats, texts)
                case _, scratch:
                    figures = importing.findable(scratch, options.topology, chats, options.tokens)
        for name, figure in figures.items():
            print(f"  {figure:10.3f}  {name}", flush=True)


main()
