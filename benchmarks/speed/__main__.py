"""Import 30,000 memories, and measure speed and memory. It reads /proc, and so needs Linux."""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed import latency, owning, scale, synthetic, timing
from benchmarks.speed.peer import Peer
from benchmarks.speed.stores import Stores
from benchmarks.speed.texts import Texts
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.prepare import prepared
from orbitwell_common.settings import DEFAULT_EMBEDDER


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-speed", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--memories", type=int, default=30_000)
    parser.add_argument("--requests", type=int, default=300, help="how many of each kind are timed")
    parser.add_argument("--mem0", type=Path, metavar="PYTHON", help="an interpreter that has mem0ai")
    parser.add_argument("--postgres", type=Path, metavar="FOLDER", help="PostgreSQL's programs, with pgvector")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the filled stores between runs")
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
    if options.postgres and not options.mem0:
        parser.error("--postgres needs --mem0")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o711)  # PostgreSQL may run as another user
        for figures in measure(options, Path(scratch), Texts.of(dialogues)):
            for name, figure in figures.items():
                print(f"  {figure:10.3f}  {name}", flush=True)


def measure(options: argparse.Namespace, scratch: Path, texts: Texts) -> Iterator[Figures]:
    made, encoder = texts.memories(options.memories + options.requests), Encoder(prepared(DEFAULT_EMBEDDER, None))
    memories, new, kept = made[: options.memories], made[options.memories :], (options.keep or scratch).absolute()
    if "import" in options.without:
        embed = partial(synthetic.vectors, texts, len(memories), encoder)
        stores = Stores(kept / f"synthetic-{len(memories)}", memories, embed)
    else:
        (vectors, bare_rate), imported = owning.embed(encoder, memories), Instance(scratch / "imported")
        yield owning.import_and_replay(imported, scratch / "memories.jsonl", memories, bare_rate)
        stores = Stores(kept / f"imported-{len(memories)}", memories, lambda: vectors, imported)
    peers = [Peer(options.mem0)] if options.mem0 else []
    peers += [Peer(options.mem0, options.postgres.absolute())] if options.postgres else []
    embedded = stores.orbitwell("serve", scratch)
    instances = [embedded] if "nats" in options.without else [embedded, stores.orbitwell("up", scratch)]
    floor = timing.Floor(encoder, np.load(stores.vectors()))
    yield latency.measure(instances, {peer: stores.mem0(peer) for peer in peers}, floor, texts.queries, new)
    if "reindex" not in options.without:
        with embedded:
            yield owning.recalls_during(embedded, texts.queries, "reindex", "--model", owning.OTHER_MODEL)
    if "scale" not in options.without:
        yield scale.measure(scratch, texts, encoder, options.memories)


main()
