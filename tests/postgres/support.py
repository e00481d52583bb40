"""These tests need the binary in DISPROOF, and a throwaway server in DATABASE_URL: `.ci/postgres` gives one."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ["DISPROOF"]).resolve()
URL = os.environ["DATABASE_URL"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PG")}


def disproof(*arguments, **variables):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, env=ENVIRONMENT | variables)


def psql(text, url=URL):
    command = ["psql", url, "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set", "ON_ERROR_STOP=1"]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def scratch_databases():
    return psql("select datname from pg_database where datname like 'disproof_scratch%'").split()


def results(run):
    return [entry["postgres"] for entry in json.loads(run.stdout)["results"]]
