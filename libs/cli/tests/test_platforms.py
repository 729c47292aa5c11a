"""Each platform gets one pin of a package, and one that has a wheel there."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[3]
# The last releases with a wheel for an Intel Mac or for macOS 13.
LAST = {"onnxruntime": Version("1.23.2"), "cryptography": Version("48.0.1")}


@pytest.mark.parametrize("file", ["requirements.txt", "requirements-dev.txt"])
@pytest.mark.parametrize(
    ("system", "machine", "kernel", "old"),
    [
        ("darwin", "x86_64", "Darwin Kernel Version 24.6.0: root:xnu/RELEASE_X86_64", True),
        ("darwin", "arm64", "Darwin Kernel Version 22.6.0: root:xnu/RELEASE_ARM64_T6000", True),
        ("darwin", "arm64", "Darwin Kernel Version 23.1.0: root:xnu/RELEASE_ARM64_T6000", False),
        ("linux", "x86_64", "#1 SMP PREEMPT_DYNAMIC", False),
    ],
)
def test_only_an_older_mac_gets_the_older_releases(file, system, machine, kernel, old):
    platform = {"sys_platform": system, "platform_machine": machine, "platform_version": kernel}

    def specifiers(lines, name):
        wanted = [each for each in map(Requirement, lines) if each.name == name]
        return [each.specifier for each in wanted if not each.marker or each.marker.evaluate(platform)]

    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for name, last in LAST.items():
        ((pin,),) = specifiers((ROOT / file).read_text().splitlines(), name)
        assert (Version(pin.version) <= last) == old
        assert all(pin.version in specifier for specifier in specifiers(declared, name))
