"""Import 30,000 memories, and measure speed and memory. It reads /proc, and so needs Linux."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed import latency, owning, peer, scale, synthetic, timing
from benchmarks.speed.texts import Texts
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.prepare import prepared
from orbitwell_common.settings import DEFAULT_EMBEDDER

_WRITTEN = 300


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-speed", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--memories", type=int, default=30_000)
    parser.add_argument("--mem0", type=Path, metavar="PYTHON", help="an interpreter that has mem0ai")
    parser.add_argument("--mem0-store", type=Path, metavar="FOLDER", help="where to keep its store between runs")
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=["import", "nats", "reindex", "scale"],
        help="leave out a part; without the import, the vectors are synthetic",
    )
    options = parser.parse_args()
    if not (dialogues := corpora.dialogues(options.data)):
        parser.error(f"{options.data} has no locomo/*.json")
    with tempfile.TemporaryDirectory() as scratch:
        for figures in measure(options, Path(scratch), Texts.of(dialogues)):
            for name, figure in figures.items():
                print(f"  {figure:10.3f}  {name}", flush=True)


def measure(options: argparse.Namespace, scratch: Path, texts: Texts) -> Iterator[Figures]:
    made, encoder = texts.memories(options.memories + _WRITTEN), Encoder(prepared(DEFAULT_EMBEDDER, None))
    memories, new = made[:-_WRITTEN], made[-_WRITTEN:]
    embedded = Instance(scratch / "embedded")
    if "import" in options.without:
        synthetic.fill(embedded, memories, vectors := synthetic.vectors(texts, len(memories), encoder))
    else:
        vectors, bare_rate = owning.embed(encoder, memories)
        yield owning.import_and_replay(embedded, scratch / "memories.jsonl", memories, bare_rate)
    floor = timing.Floor(encoder, vectors)
    owning.run(embedded, "backup", backup := str(scratch / "memories.orbitwell"))
    if options.mem0:
        peer.fill(options.mem0, store := options.mem0_store or scratch / "mem0", memories, vectors)
        yield latency.beside_mem0(embedded, options.mem0, store, texts.queries[-100:])
    with embedded:
        yield latency.beside_the_floor(embedded, floor, texts.queries, new)
        if "reindex" not in options.without:
            yield owning.recalls_during(embedded, texts.queries, "reindex", "--model", owning.OTHER_MODEL)
    if "nats" not in options.without:
        owning.run(distributed := Instance(scratch / "distributed", "up"), "restore", backup, "--nats")
        with distributed:
            yield latency.beside_the_floor(distributed, floor, texts.queries, new)
    if "scale" not in options.without:
        yield scale.measure(scratch, texts, encoder, options.memories)


main()
