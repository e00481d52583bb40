"""Drives the flash-sale service: on SQLite in one process, or on PostgreSQL with a process for each attempt."""

import argparse
import tempfile

from flash_sale import TABLES, Shop
from harness import postgres_url, serve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=["buggy", "fixed"])
    parser.add_argument("--postgres", action="store_true", help="use the server at DATABASE_URL")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = postgres_url() if arguments.postgres else f"{folder}/shop.db"
        serve(url, TABLES, Shop(fixed=arguments.form == "fixed"))


if __name__ == "__main__":
    main()
