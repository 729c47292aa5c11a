from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from orbitwell_common.domain.clock import read_end, read_time
from orbitwell_common.domain.errors import CannotStart, Invalid
from orbitwell_common.settings import load_settings

TOKYO = ZoneInfo("Asia/Tokyo")


def test_flags_beat_variables_which_beat_the_file(tmp_path):
    (tmp_path / "config.yaml").write_text("port: 1\nhost: file\nlog_level: debug\n")
    settings = load_settings(tmp_path, {"port": 3, "host": None}, {"ORBITWELL_PORT": "2", "ORBITWELL_HOST": "variable"})
    assert (settings.port, settings.host, settings.log_level) == (3, "variable", "debug")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_hand_edited_file_reads_like_a_clean_one(tmp_path, encoding):
    file = tmp_path / "other.yaml"
    file.write_bytes(
        '# 設定ファイルです\r\nPort:\t"8000"\r\nLog-Level: DEBUG \r\ntoken: 0123\r\nnats_url:\r\n'.encode(encoding)
    )
    settings = load_settings(tmp_path, {}, {"ORBITWELL_CONFIG": str(file)})
    assert (settings.port, settings.log_level, settings.token, settings.nats_url) == (8000, "debug", "0123", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot: 1", "Did you mean `port`"),
        ("port: many", "`port` in"),
        ("port: 1\nport: 2", "Line 2"),
        ("port: [1]", "one value"),
        ("host: a\nport: 'open", "line 2"),
        ("just words", "name: value"),
        ("port: " + "[" * 5000, "not valid YAML"),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(CannotStart, match=cause):
        load_settings(tmp_path, {}, {})


def test_a_wrong_secret_is_not_repeated(tmp_path):
    with pytest.raises(CannotStart, match="ORBITWELL_TOKEN") as raised:
        load_settings(tmp_path, {}, {"ORBITWELL_TOKEN": "hunter two"})
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize(
    "text", ["2026-03-14", "2026-03-14T00:00", "2026-03-13t15:00:00z", "2026-03-14T00:00:00 09:00"]
)
def test_times_are_read_in_the_spaces_zone_unless_they_say_otherwise(text):
    assert read_time(text, TOKYO, "at") == datetime(2026, 3, 13, 15, tzinfo=UTC)


def test_a_time_after_a_space_is_not_taken_for_an_offset():
    assert read_time("2026-03-14 09:00", TOKYO, "at") == datetime(2026, 3, 14, tzinfo=UTC)


def test_a_bare_end_date_includes_that_day():
    assert read_end("2026-03-14", TOKYO, "until") == datetime(2026, 3, 14, 14, 59, 59, 999_999, tzinfo=UTC)


@pytest.mark.parametrize("text", ["03/04/2026", "2026-02-30", "0001-01-01", ""])
def test_an_unreadable_time_names_its_field(text):
    with pytest.raises(Invalid, match="`since`"):
        read_time(text, TOKYO, "since")
