"""`replay --postgres` as its users meet it: exit codes, rights, passwords, TLS, and what it leaves behind."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from urllib.parse import urlsplit

from support import BINARY, ENVIRONMENT, ROOT, URL, disproof, psql, results, scratch_databases

SERVER = urlsplit(URL)
PASSWORD = "s3cret/w@rd?"


def url(user, password=PASSWORD, host=SERVER.hostname, query=""):
    return f"postgresql://{user}:{password}@{host}:{SERVER.port}/postgres?{query}"


class Replay(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        psql(f"""set password_encryption = 'scram-sha-256'; create role maker login createdb password '{PASSWORD}';
                 create role guest login password '{PASSWORD}'""")
        cls.addClassCleanup(psql, "drop role maker, guest")

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def tearDown(self):
        self.assertEqual(scratch_databases(), [])

    def traced(self, name, *edits):
        shutil.copytree(ROOT / "fixtures/postgres", self.folder, dirs_exist_ok=True)
        for file, old, new in edits:
            (self.folder / file).write_text((self.folder / file).read_text().replace(old, new))
        sketch, traces = self.folder / f"{name}.py", self.folder / name
        self.assertEqual(disproof("check", sketch, "--traces", traces, "--fail-on", "disproven,hazard").returncode, 1)
        return ["replay", sketch, traces]

    def expect(self, code, text, *arguments, **variables):
        run = disproof(*arguments, **variables)
        output = run.stdout + run.stderr
        self.assertEqual(run.returncode, code, output)
        self.assertIn(text, output)
        for secret in ["s3cret", "w@rd", SERVER.password]:
            self.assertNotIn(secret, output)

    def test_values_times_and_ids_are_those_of_the_trace(self):
        self.expect(1, "This happens on PostgreSQL", *self.traced("values"), "--postgres", URL)

    def test_a_dump_touches_nothing_outside_the_scratch_database(self):
        psql("create table users (email text); insert into users values ('a@example.com')")
        self.addCleanup(psql, "drop table users")
        everything = """table users; select rolname from pg_roles; select datname, datacl from pg_database;
                        table pg_db_role_setting; select nspname from pg_namespace"""
        before = psql(everything)
        for address in [URL, url("maker")]:
            self.expect(1, "This happens", *self.traced("dump"), "--postgres", address)
        self.assertEqual(psql(everything), before)

    def test_the_victim_of_a_deadlock_is_steered(self):
        run = disproof(*self.traced("deadlock"), "--json", "--postgres", URL)
        self.assertEqual([result["result"] for result in results(run)], ["happens", "happens"])

    def test_a_role_that_cannot_steer_still_gets_an_answer(self):
        run = disproof(*self.traced("deadlock"), "--json", "--postgres", url("maker"))
        self.assertLessEqual({result.get("choice") for result in results(run)}, {None, "deadlock_victim"})
        self.assertIn(run.returncode, (1, 3))

    def test_a_free_choice_shows_both_sides(self):
        command = [*self.traced("row_order"), "--postgres", URL]
        self.expect(3, "Trace:    ('first')\n  Server:   ('second')", *command)
        [result] = results(disproof(*command, "--json"))
        self.assertEqual((result["result"], result["choice"], result["step"]), ("free_choice", "row_order", 3))

    def test_the_row_at_which_an_insert_fails_is_a_free_choice(self):
        run = disproof(*self.traced("gaps"), "--json", "--postgres", URL)
        self.assertEqual({result.get("choice") for result in results(run)}, {None, "serialization_failure"})

    def test_a_server_that_contradicts_the_trace_is_our_fault(self):
        # Under this setting `= null` is true of a null, which no sketch can know.
        edit = (
            "row_order.py",
            "name from jobs limit 1",
            "coalesce(min(name), 'x') from jobs where (null::int = null) is null",
        )
        command = [*self.traced("row_order", edit), "--postgres", URL]
        self.expect(1, "This happens", *command)
        self.expect(4, "No free choice", *command, PGOPTIONS="-c transform_null_equals=on")

    def test_a_fixed_sketch_passes(self):
        command = self.traced("row_order")
        command[1].write_text(command[1].read_text().replace('!= "first"', '!= "third"'))
        self.expect(0, "0 happened", *command, "--postgres", URL)

    def test_errors_name_their_cause(self):
        command = [*self.traced("dump"), "--postgres"]
        self.expect(2, "CREATEDB", *command, url("guest"))
        self.expect(2, "password authentication failed", *command, url("postgres"))
        self.expect(2, "right after --postgres", *command[:-1], url("maker"))
        missing = ("dump.sql", "(what text)", "(what text, place public.not_on_this_server)")
        self.expect(2, "refuses the schema", *self.traced("dump", missing), "--postgres", URL)

    def test_variables_and_the_password_file_fill_in_the_address(self):
        command = [*self.traced("dump"), "--postgres"]
        place = {"PGHOST": SERVER.hostname, "PGPORT": str(SERVER.port), "PGUSER": "maker"}
        self.expect(1, "This happens", *command, PGPASSWORD=PASSWORD, **place)
        (self.folder / ".pgpass").write_text(f"*:*:*:guest:other\n*:{SERVER.port}:postgres:maker:{PASSWORD}\n")
        self.expect(1, "This happens", *command, "dbname=postgres", HOME=str(self.folder), **place)

    def test_an_interrupt_removes_the_scratch_database(self):
        command = self.traced("deadlock")
        for sent in [signal.SIGINT, signal.SIGTERM]:
            arguments = [BINARY, *command, *[command[-1]] * 200, "--postgres", URL]
            with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, env=ENVIRONMENT) as process:
                while psql("select count(*) from pg_locks where not granted") == "0":
                    self.assertIsNone(process.poll())
                process.send_signal(sent)
            self.assertIn(process.returncode, (1, 3))
            self.assertEqual(scratch_databases(), [])

    def test_tls(self):
        command = [*self.traced("dump"), "--postgres"]
        self.expect(2, "TLS", *command, url("maker", query="sslmode=require"))
        for name in ["server", "other"]:
            request = f"openssl req -x509 -nodes -newkey rsa:2048 -keyout {name}.key -out {name}.crt -subj /CN={name}"
            arguments = [*request.split(), "-addext", "subjectAltName=DNS:localhost"]
            subprocess.run(arguments, cwd=self.folder, check=True, capture_output=True)
        data = Path(psql("show data_directory"))
        for name in ["server.key", "server.crt"]:
            os.chown(shutil.copy(self.folder / name, data), data.stat().st_uid, data.stat().st_gid)
        psql("alter system set ssl = on; select pg_reload_conf()")
        while psql("show ssl") != "on":
            time.sleep(0.05)
        own, other = (f"sslrootcert={self.folder}/{name}.crt" for name in ["server", "other"])
        for code, text, host, query in [
            (1, "This happens", "127.0.0.1", "sslmode=require&channel_binding=require"),
            (1, "This happens", "127.0.0.1", f"sslmode=verify-ca&{own}"),
            (1, "This happens", "localhost", f"sslmode=verify-full&{own}"),
            (2, "certificate", "127.0.0.1", f"sslmode=verify-full&{own}"),
            (2, "certificate", "localhost", f"sslmode=require&{other}"),
            (2, "certificate", "localhost", "sslmode=verify-full"),
        ]:
            with self.subTest(query):
                self.expect(code, text, *command, url("maker", host=host, query=query))

    def test_the_script_runs_in_psql(self):
        script = disproof(*self.traced("values"), "--format", "sql").stdout
        psql("create database pasted")
        self.addCleanup(psql, "drop database pasted")
        output = psql(script, URL.replace("/postgres?", "/pasted?"))
        self.assertIn("|after ffff0002-0000-4000-8000-000000000002|", output)
