import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from benchmarks.instance import Instance

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_the_wheel_remembers_and_recalls_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
    venv.create(home := tmp_path / "venv")
    [wheel], python = tmp_path.glob("*.whl"), home / "bin" / "python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", wheel], check=True)
    # Borrow the dependencies. Their folder's own .pth files are not followed, so the checkout stays out.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.run(
        [python, "-c", "import orbitwell_common as c; print(c.__file__)"], capture_output=True, cwd=tmp_path
    )
    assert where.stdout.decode().startswith(str(packages))

    with Instance(tmp_path / "data", command=[str(home / "bin" / "orbitwell")]) as instance:
        assert instance.run("remember", "猫の名前はこむぎ").returncode == 0
        assert "こむぎ" in instance.run("recall", "what is the cat called?").stdout.decode()
