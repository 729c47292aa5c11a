"""Hooks for coding agents.

One runs on every prompt, and most of its time goes on imports. So these modules do without `pathlib`, `typing`,
`dataclasses`, `argparse` and `http.client`; a test holds them to it.
"""
