"""Runs generated cases against the examples. `.ci/examples` starts it with DISPROOF and DATABASE_URL set."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).parent
BUGGY = EXAMPLES.parent / "models/flash_sale.yaml"
FIXED = EXAMPLES.parent / "models/flash_sale_fixed.yaml"
ISOLATION = EXAMPLES.parent / "fixtures/conformance/isolation"

CHARGE = "oblig.charge_card.idempotency.0"
RESERVE = "oblig.place_order.idempotency.0"
RESUME = "oblig.place_order.recoverability.0"
RESTOCK = "oblig.restock.add_stock.transaction_serializability.0"
DEADLOCK = "hazard.deadlock.shop_db"

Json = dict[str, Any]


def disproof(*arguments: object) -> str:
    run = subprocess.run([os.environ["DISPROOF"], *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    assert run.returncode in (0, 1, 3), run.stdout
    return run.stdout


class DrivenTest(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.results = self.folder / "results.json"

    def cases(self, model: Path, *flags: str) -> Path:
        disproof("cases", model, "--out", self.folder / model.stem, *flags)
        return self.folder / model.stem

    def drive(self, cases: Path, driver: str, *only: str, home: Path = EXAMPLES) -> dict[str, Json]:
        command = f"{shlex.quote(sys.executable)} {shlex.quote(str(home))}/{driver}"
        disproof("drive", cases, "--driver", command, "--out", self.results, *(f"--only={text}" for text in only))
        return {result["obligation"]: result for result in json.loads(self.results.read_text())["results"]}

    def states(self, model: Path) -> dict[str, str]:
        assured = json.loads(disproof("assure", model, "--results", self.results, "--json"))
        return {one["id"]: one["state"] for one in assured["obligations"]}

    def assert_fails(self, result: Json, reason: str) -> None:
        self.assertEqual(result["outcome"], "failed", result)
        self.assertIn(reason, result["reason"])

    def assert_all_pass(self, results: dict[str, Json]) -> None:
        self.assertEqual([result for result in results.values() if result["outcome"] != "passed"], [])


class FlashSaleOnPostgres(DrivenTest):
    def test_the_buggy_service_shows_each_bug(self) -> None:
        results = self.drive(self.cases(BUGGY), "flash_sale_driver.py buggy --postgres")
        self.assert_fails(results.pop(CHARGE), "both called charge")
        self.assert_fails(results.pop(RESERVE), "both committed reserve_stock")
        self.assert_fails(results.pop(RESUME), "committed reserve_stock again")
        self.assert_fails(results.pop(RESTOCK), "a lost update")
        self.assert_fails(results.pop(DEADLOCK), "40P01")
        self.assert_all_pass(results)

    def test_the_fixed_service_passes_every_case(self) -> None:
        self.assert_all_pass(self.drive(self.cases(FIXED), "flash_sale_driver.py fixed --postgres"))
        self.assertEqual(set(self.states(FIXED).values()), {"verified"})

    def test_the_fixed_service_withstands_the_traces_of_the_buggy_model(self) -> None:
        # In the whole shop, the first fix would keep the second delivery of this trace from ever being sent.
        billing = self.cases(BUGGY, "--scope=billing")
        self.assert_all_pass(self.drive(billing, "flash_sale_driver.py fixed --postgres", CHARGE))
        traces = (RESERVE, RESUME, RESTOCK, DEADLOCK)
        self.assert_all_pass(self.drive(self.cases(BUGGY), "flash_sale_driver.py fixed --postgres", *traces))

    def test_a_proven_obligation_fails_without_the_dedup_insert(self) -> None:
        mutant = Path(shutil.copytree(EXAMPLES, self.folder / "mutant"))
        service = (mutant / "flash_sale.py").read_text()
        (mutant / "flash_sale.py").write_text(service.replace('not transaction.is_first(order["order_id"])', "False"))
        cases = self.cases(FIXED)
        self.assertEqual(json.loads((cases / f"{RESERVE}.json").read_text())["verdict"], "proven")
        results = self.drive(cases, "flash_sale_driver.py fixed --postgres", RESERVE, home=mutant)
        self.assert_fails(results[RESERVE], "both committed reserve_stock")
        self.assertEqual(self.states(FIXED)[RESERVE], "failed")

    def test_the_cases_of_proofs_find_the_bugs_without_a_trace(self) -> None:
        results = self.drive(self.cases(FIXED), "flash_sale_driver.py buggy --postgres", CHARGE, RESUME, RESTOCK)
        self.assertEqual([result["outcome"] for result in results.values()], ["failed"] * 3)


class FlashSaleInOneProcess(DrivenTest):
    def test_sqlite_shows_the_bugs_that_need_no_real_isolation(self) -> None:
        results = self.drive(self.cases(BUGGY), "flash_sale_driver.py buggy")
        failed = {name for name, result in results.items() if result["outcome"] == "failed"}
        self.assertEqual(failed, {CHARGE, RESERVE, RESUME})
        self.assertEqual(self.states(BUGGY)[RESTOCK], "unverifiable")

    def test_the_fixed_service_passes_on_sqlite(self) -> None:
        self.assert_all_pass(self.drive(self.cases(FIXED), "flash_sale_driver.py fixed"))

    def test_the_minimal_driver(self) -> None:
        self.assert_fails(self.drive(self.cases(BUGGY, "--scope=billing"), "minimal_driver.py")[CHARGE], "charge")
        self.assert_all_pass(self.drive(self.cases(FIXED, "--scope=billing"), "minimal_driver.py --fixed"))


class StorageSemantics(DrivenTest):
    """Each trace, at each level: PostgreSQL shows the anomaly exactly where `check` reports one."""

    def compare(self, anomaly: str, *repairs: str) -> None:
        forms = ["read-committed", "snapshot", "serializable", *repairs]
        models = {form: ISOLATION / f"{anomaly.replace(' ', '-')}-{form}.yaml" for form in forms}
        disproven = {form: self.disproven(model) for form, model in models.items()}
        self.assertTrue(disproven["read-committed"])
        for source in filter(disproven.get, forms):
            cases = self.cases(models[source])
            for form in forms:
                for name, result in self.drive(cases, f"isolation_driver.py {form}", *disproven[source]).items():
                    with self.subTest(trace=source, run_as=form, obligation=name):
                        if name in disproven[form]:
                            self.assert_fails(result, anomaly)
                        else:
                            self.assert_all_pass({name: result})

    def disproven(self, model: Path) -> list[str]:
        results = json.loads(disproof("check", model, "--no-hazards", "--no-proof", "--json"))["results"]
        return [result["id"] for result in results if result["outcome"] == "disproven"]

    def test_lost_update(self) -> None:
        self.compare("lost update", "lock", "compare-and-set")

    def test_read_skew(self) -> None:
        self.compare("read skew")

    def test_write_skew(self) -> None:
        self.compare("write skew")

    def test_phantom(self) -> None:
        self.compare("phantom")
