"""The programs that `scripts/install-deploy-tools` brings, and what the Dockerfile says."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def program(name):
    if found := shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])):
        return found
    reason = f"{name} is not installed. Run `scripts/install-deploy-tools .venv/bin`."
    return pytest.fail(reason) if os.environ.get("ORBITWELL_TEST_ALL") else pytest.skip(reason)


class Image:
    """The last stage of the Dockerfile."""

    def __init__(self):
        stage = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
        said = dict(re.findall(r"^([A-Z]+) (.*)", stage, re.MULTILINE))
        self.environment = dict(pair.split("=", 1) for pair in shlex.split(said["ENV"]))
        self.entrypoint = json.loads(said["ENTRYPOINT"])
        self.health_check = json.loads(said["HEALTHCHECK"].partition("CMD")[2])
        self.user = said["USER"]
