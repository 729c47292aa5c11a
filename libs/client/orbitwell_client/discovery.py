"""Where the instance is, and the token for it."""

import os
from pathlib import Path

import platformdirs

DEFAULT_URL = "http://127.0.0.1:7878"
TOKEN_FILE = "token"
URL_FILE = "url"


def data_folder(given: Path | None = None) -> Path:
    folder = given or Path(os.environ.get("ORBITWELL_DATA") or platformdirs.user_data_path("orbitwell"))
    return folder.expanduser().absolute()


def read_line(file: Path) -> str | None:
    """A one-line ASCII file, however an editor has saved it."""
    try:
        raw = file.read_bytes()
    except FileNotFoundError:
        return None
    return raw.replace(b"\0", b"").decode("ascii", "ignore").strip() or None


def find_url(data: Path) -> str:
    """A local instance leaves its address in its data folder."""
    return os.environ.get("ORBITWELL_URL") or read_line(data / URL_FILE) or DEFAULT_URL


def find_token(data: Path) -> str | None:
    return os.environ.get("ORBITWELL_TOKEN", "").strip() or read_line(data / TOKEN_FILE)
