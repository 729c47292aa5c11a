"""Start an instance, load the data, and print the figures."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import corpora, retrieval
from benchmarks.instance import Instance


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("ORBITWELL_BENCH_DATA"), help="see docs/benchmarks.md"
    )
    parser.add_argument("--topology", choices=["serve", "up"], default="serve")
    parser.add_argument("--opensearch", default=os.environ.get("ORBITWELL_TEST_OPENSEARCH_URL"), metavar="URL")
    options = parser.parse_args()
    if options.data is None:
        parser.error(
            "name the folder of benchmark data: make bench DATA=FOLDER. docs/benchmarks.md says what goes in it"
        )
    dialogues, passages = corpora.dialogues(options.data), corpora.passages(options.data)
    if not dialogues and not passages:
        parser.error(f"{options.data} has no locomo/*.json and no squad/*.json")
    settings = {"opensearch_url": options.opensearch} if options.opensearch else {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        Instance(Path(scratch) / "data", options.topology, settings) as instance,
    ):
        print(f"Topology {options.topology}, text index {'OpenSearch' if options.opensearch else 'embedded'}")
        everything: list[corpora.Dialogue | corpora.Passages] = [*dialogues, *passages]
        for corpus in everything:
            corpus.load_into(instance.space(corpus.name))
        for name, figure in retrieval.measure(instance, dialogues, passages).items():
            print(f"  {figure:6.3f}  {name}", flush=True)


main()
