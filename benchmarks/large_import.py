"""Peak memory of `orbitwell import` for a small ChatGPT export and a large one: `python -m benchmarks.large_import`.

Both repeat the same few conversations, so the instance embeds them once and answers the rest as duplicates. Every turn
is still read, checked and sent, which also makes the time that of resuming an import.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from benchmarks.instance import Instance

_MEGABYTE = 1_000_000
_CONVERSATIONS, _ROUNDS = 20, 10
_WORDS = "garden gate winter starter Sunday train ticket sister birthday 猫 名前 杭州 出差 recipe loan dentist".split()  # noqa: SIM905


def conversation(number: int) -> bytes:
    """Most of its bytes are what tools returned."""
    chance = random.Random(number)
    mapping: dict[str, object] = {}
    for index, (role, words) in enumerate([("user", 20), ("tool", 1200), ("assistant", 80)] * _ROUNDS):
        content = {"content_type": "text", "parts": [" ".join(chance.choices(_WORDS, k=words))]}
        message = {"author": {"role": role}, "create_time": 1.7e9 + index, "content": content}
        mapping[str(index)] = {"parent": str(index - 1), "message": message}
    return json.dumps({"id": str(number), "mapping": mapping, "current_node": str(len(mapping) - 1)}).encode()


def write_export(path: Path, megabytes: int) -> None:
    conversations = [conversation(number) for number in range(_CONVERSATIONS)]
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as export,
    ):
        size = count = 0
        while size < megabytes * _MEGABYTE:
            size += export.write((b"," if count else b"[") + conversations[count % _CONVERSATIONS])
            count += 1
        export.write(b"]")


def measure(instance: Instance, export: Path) -> dict[str, float]:
    command = [*instance.command, "import", str(export), "--json", "--data", str(instance.data)]
    began = time.monotonic()
    with subprocess.Popen(command, env=instance.environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    if status or report["skipped"]:
        raise RuntimeError(f"The import failed: {report}")
    return {
        "megabytes": round(report["total_bytes"] / _MEGABYTE),
        "turns": sum(report["turns"].values()),
        "seconds": round(time.monotonic() - began, 1),
        "peak_mib": round(usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs=2, default=(10, 1000), metavar=("SMALL", "LARGE"))
    runs = []
    sizes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as folder, Instance(Path(folder, "data")) as instance:
        for megabytes in sizes:
            write_export(export := Path(folder, "export.zip"), megabytes)
            runs.append(measure(instance, export))
    small, large = runs
    print(json.dumps({"small": small, "large": large, "ratio": round(large["peak_mib"] / small["peak_mib"], 2)}))


if __name__ == "__main__":
    main()
