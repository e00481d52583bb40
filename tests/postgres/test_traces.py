"""Every trace of every sketch happens on PostgreSQL, or differs only by one of its free choices."""

import json
import os
import tempfile
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import ROOT, URL, disproof, scratch_databases

FOLDERS = os.environ.get("SKETCHES", f"{ROOT}/models:{ROOT}/fixtures/sketches:{ROOT}/fixtures/postgres").split(":")
# The few large searches are cut short, to keep CI quick.
FLAGS = ["--fail-on", "hazard", "--threads", "1", "--max-states", os.environ.get("MAX_STATES", "200000")]


def replay(sketch):
    with tempfile.TemporaryDirectory() as traces:
        checked = disproof("check", sketch, "--traces", traces, *FLAGS)
        assert checked.returncode in (0, 1, 3), f"{sketch}: {checked.stderr}"
        if not any(Path(traces).glob("*.json")):
            return []
        run = disproof("replay", sketch, traces, "--json", "--postgres", URL)
        assert run.stdout, f"{sketch}: {run.stderr}"
        return [entry | {"sketch": str(sketch)} for entry in json.loads(run.stdout)["results"]]


class Traces(unittest.TestCase):
    maxDiff = None

    def test_every_trace(self):
        found = (path for folder in FOLDERS for path in Path(folder).rglob("*.py"))
        sketches = sorted(path for path in found if "refused" not in path.parts and "@scenario" in path.read_text())
        with ThreadPoolExecutor(2) as pool:
            entries = [entry for each in pool.map(replay, sketches) for entry in each]
        counts = Counter(entry.get("postgres", {}).get("result") for entry in entries)
        for entry in entries:
            if entry.get("postgres", {}).get("result") != "happens":
                print(json.dumps(entry))
        print(f"{len(entries)} traces of {len(sketches)} sketches: {dict(counts)}")
        self.assertLessEqual(set(counts), {"happens", "free_choice"})
        self.assertGreater(counts["happens"], 4 * counts["free_choice"])
        self.assertEqual(scratch_databases(), [])
