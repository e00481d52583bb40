"""Each trace of fixtures/conformance/postgres happens on PostgreSQL, and none does after a repair of `disproof fix`."""

import json
import re
from pathlib import Path

import psycopg

from harness import Driver, Unobserved, postgres_url
from storage_driver import TABLES
from store import Database
from test_examples import EXAMPLES, DrivenTest, Json, disproof

MODELS = EXAMPLES.parent / "fixtures/conformance/postgres"

# The start of an edit's title: its name in storage_driver.py, and the words of its promise that the driver follows.
REPAIRS = {
    "Raise the isolation of add to snapshot": ("snapshot", "REPEATABLE READ"),
    "Raise the isolation of count to snapshot": ("snapshot", "REPEATABLE READ"),
    "Raise the isolation of bob_leaves to snapshot": ("snapshot", "REPEATABLE READ"),
    "Raise the isolation of": ("serializable", "every transaction on these tables at SERIALIZABLE"),
    "Lock posts before count reads": ("lock", "FOR NO KEY UPDATE"),
    "Lock bob before alice_leaves reads": ("lock", "FOR NO KEY UPDATE"),
    "Lock alice before bob in alice_leaves": ("lock-own-row", "FOR NO KEY UPDATE"),
    "Create the row of wallets": ("create-first", "ON CONFLICT (user_id) DO UPDATE SET touched = true"),
    "Write the parent row in seats": ("write-parent", "UPDATE seats SET touched = true"),
    "Key the commit of": ("commit-key", "into a unique column"),
    "Write refunded in save only if": ("compare", "AND refunded = $old"),
}


class TracesAndRepairs(DrivenTest):
    def test_each_model_with_a_trace(self) -> None:
        faulty = 0
        for name, verdicts in json.loads((MODELS / "expected.json").read_text()).items():
            for claim, verdict in verdicts.items():
                if verdict.startswith(("disproven", "conditional")):
                    faulty += 1
                    with self.subTest(model=name, claim=claim):
                        self.happens_until_repaired(MODELS / name, claim)
        self.assertGreaterEqual(faulty, 13)

    def happens_until_repaired(self, model: Path, claim: str) -> None:
        cases = self.cases(model)
        # This trace assumes that a repeat makes the same id, and the other one of its model that it does not.
        design = "insert-same-id" if claim == "oblig.add_note.result_replay.0" else model.stem
        result = self.drive(cases, f"storage_driver.py {design}", claim)[claim]
        self.assertEqual(result["outcome"], "failed", result)

        plan = json.loads(disproof("fix", model, "--only", claim, "--json", "--alternatives"))
        self.assertEqual(plan["unrepaired"], [])
        offers = [plan["edits"]]
        for alternative in plan["alternatives"]:
            kept = [edit for index, edit in enumerate(plan["edits"]) if index not in alternative["replaces"]]
            offers.append(kept + alternative["edits"])
        for edits in offers:
            with self.subTest(edits=[edit["title"] for edit in edits]):
                flags = " ".join(f"--repair {self.repair(edit)}" for edit in edits)
                results = self.drive(cases, f"storage_driver.py {design} {flags}", claim)
                if any("If it finds no row, roll back" in edit["promise"] for edit in edits):
                    # The trace needs a parent that is missing, so the guard ends each attempt before its work.
                    self.assertEqual([line for line in results[claim]["history"] if "commits" in line], [])
                    self.assertIn("is rejected", " ".join(results[claim]["history"]))
                else:
                    self.assert_all_pass(results)

    def repair(self, edit: Json) -> str:
        known = [repair for title, repair in REPAIRS.items() if edit["title"].startswith(title)]
        self.assertTrue(known, f"storage_driver.py does not have this repair: {edit}")
        name, promised = known[0]
        self.assertIn(promised, edit["promise"])
        return name

    def test_the_lock_that_is_offered_does_not_wait_for_a_foreign_key(self) -> None:
        plan = json.loads(disproof("fix", MODELS / "child-then-parent.yaml", "--only", "serializability", "--json"))
        (clause,) = re.findall(r"FOR [A-Z ]*UPDATE", plan["edits"][0]["promise"])
        first, second = Driver(postgres_url(), TABLES, None).admin, Database(postgres_url(), Unobserved())
        first.insert("posts", {"post_id": "p"})
        for comment, database in enumerate((first, second)):
            self.addCleanup(database.connection.close)
            database.execute("BEGIN")
            database.insert("comments", {"comment_id": str(comment), "post_id": "p"})
        self.assertEqual(len(first.execute(f"SELECT * FROM posts {clause} NOWAIT")), 1)
        with self.assertRaises(psycopg.errors.LockNotAvailable):
            first.execute("SELECT * FROM posts FOR UPDATE NOWAIT")
