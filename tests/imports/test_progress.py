"""What the command line and the dashboard say while the embedder is behind."""

import signal
import subprocess
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from benchmarks.instance import Instance
from benchmarks.provider import provider
from tests.dashboard.conftest import Tab, browser  # noqa: F401
from tests.imports.samples import write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    go_on = threading.Event()

    def answer(_path, _headers, body):
        if any("ferry" in text for text in body["input"]):
            go_on.wait()
        return 200, {"data": [{"embedding": [float("boat" in text or "ferry" in text), 0.1]} for text in body["input"]]}

    with (
        provider(answer) as url,
        Instance(tmp_path_factory.mktemp("behind") / "data", settings={"embedder": "m", "embedder_url": url}) as made,
    ):
        yield SimpleNamespace(instance=made, go_on=go_on)


@pytest.fixture
def behind(running, tmp_path):
    """Its embedder does not get through the file's two notes until it is told to go on."""
    running.go_on.clear()
    running.file = write(tmp_path / "notes.csv", "text\nThe ferry leaves at noon.\nThe ferry is blue.\n")
    yield running
    running.go_on.set()


def test_the_command_waits_for_the_embedder_and_leaving_early_loses_nothing(behind):
    instance, arguments = behind.instance, ("import", str(behind.file))
    left = instance.run(*arguments, "--no-wait")
    assert (left.returncode, b"2 texts cannot be found by meaning yet" in left.stderr) == (0, True)
    assert len(instance.space("default").found("noon")) == 1
    assert b"2 texts to be embedded" in instance.run("status").stdout

    def waiting():
        line = [*instance.command, *arguments, "--data", str(instance.data)]
        # Tests that run in a shell's background would pass on their deafness to Ctrl-C.
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
        process = subprocess.Popen(line, env=instance.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        signal.signal(signal.SIGINT, earlier)
        assert any(b"Waiting for the embedder" in said for said in process.stderr)
        return process

    (interrupted := waiting()).send_signal(signal.SIGINT)
    report, said = interrupted.communicate()
    assert (interrupted.returncode, b"2 already there" in report, b"Nothing is lost" in said) == (130, True, True)
    patient = waiting()
    behind.go_on.set()
    assert (b"and by its meaning" in patient.communicate()[1], patient.returncode) == (True, 0)
    assert len(instance.space("default").found("boat")) == 2


def test_the_command_that_shows_the_progress_names_the_space(behind):
    left = behind.instance.run("import", str(behind.file), "--no-wait", "--space", "my diary")
    assert b"`orbitwell status --space 'my diary'`" in left.stderr


def test_the_import_page_and_set_up_show_what_is_left_until_nothing_is(behind, browser):  # noqa: F811
    space = behind.instance.space("by upload")
    tabs = {locale: Tab(browser, behind.instance, locale=locale).log_in() for locale in ("en", "ja", "zh")}
    tabs["en"].open("import", space).locator("[type=file]").set_input_files(behind.file)
    tabs["en"].press("Import")
    expect(tabs["en"].page.locator("#indexing")).to_contain_text("2 texts cannot be found by their meaning yet.")
    expect(tabs["ja"].open("setup", space, step="known").locator("#indexing")).to_contain_text("あと 2 件は")
    expect(tabs["zh"].open("import", space).locator("#indexing")).to_contain_text("还有 2 条")
    expect(tabs["zh"].page.locator("#indexing progress")).to_be_visible()
    behind.go_on.set()
    for tab in tabs.values():
        expect(tab.page.locator("#indexing")).to_be_hidden()
        tab.context.close()
        assert tab.complaints == []
