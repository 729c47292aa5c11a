"""Prepare the default embedder inside the installation, as the container image does while it is built."""

from orbitwell_common.models.prepare import SHIPPED, prepared
from orbitwell_common.settings import DEFAULT_EMBEDDER

if __name__ == "__main__":
    print(prepared(DEFAULT_EMBEDDER, SHIPPED))
