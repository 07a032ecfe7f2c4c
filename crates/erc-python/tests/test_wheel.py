"""Compares the installed wheel with the command line. `.ci/test-wheel` runs this."""

import csv
import importlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import unittest
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import erc

ROOT = Path(__file__).resolve().parents[3]
FIXTURES = ROOT / "crates/erc-cli/tests/fixtures"
ENCODER = FIXTURES / "afcbe2b/encoder"
MODELS = FIXTURES / "afcbe2b/models"
NOVEMBER = FIXTURES / "cases/helpdesk/november.csv"
CUSTOMERS_ONLY = FIXTURES / "cases/helpdesk/november-customers-only.csv"
DECEMBER = FIXTURES / "cases/helpdesk/december.csv"
OTHER_ROLES = FIXTURES / "cases/helpdesk/december-other-roles.csv"

# They are outside the environment, so a subprocess has neither.
sys.path.append(os.environ["ERC_TEST_PACKAGES"])
pandas: Any = importlib.import_module("pandas")
polars: Any = importlib.import_module("polars")

Rows = list[dict[str, str]]


def run_predict(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [os.environ["ERC_TEST_BINARY"], "--offline", "predict", "--devices", "cpu", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_python(code: str, **variables: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | variables, timeout=120)


def read_rows(path: Path) -> Rows:
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def format_results(rows: Iterable[Mapping[str, Any]]) -> list[list[tuple[str, str]]]:
    """The added columns of each row, in order, as the command line prints them."""

    def format_cell(value: Any) -> str:
        return "" if pandas.isna(value) else value if isinstance(value, str) else f"{value:.4f}"

    return [[(name, format_cell(row[name])) for name in row if re.match("predicted$|p_", name)] for row in rows]


def flatten_predictions(predictions: Iterable[erc.Prediction]) -> list[dict[str, Any]]:
    return [
        {"predicted": prediction["predicted"]}
        | {f"p_{label}": value for label, value in (prediction["probabilities"] or {}).items()}
        for prediction in predictions
    ]


def fit_labeller(support: Any = NOVEMBER, **options: Any) -> erc.Labeller:
    return erc.Labeller(support=support, encoder=ENCODER, **options)


class WheelTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def write_json(self, records: object) -> Path:
        path = self.directory / "input.json"
        path.write_text(json.dumps(records))
        return path

    def assert_matches_command(self, rows: Iterable[Mapping[str, Any]], *arguments: object) -> str:
        """Returns the command's standard error."""
        command = run_predict(*arguments)
        self.assertEqual(command.returncode, 0, command.stderr)
        expected = format_results(csv.DictReader(io.StringIO(command.stdout)))
        self.assertGreater(len({str(row) for row in expected}), 1, "every row has the same result")
        self.assertEqual(format_results(rows), expected)
        return command.stderr

    def test_each_kind_of_model_labels_a_frame(self) -> None:
        frame = polars.read_csv(DECEMBER)
        for name in ["fine-tuned", "linear", "logistic", "prototypes"]:
            with self.subTest(name):
                labelled = erc.Labeller(MODELS / name).predict(frame)
                self.assertTrue(labelled.select(frame.columns).equals(frame))
                self.assert_matches_command(labelled.to_dicts(), DECEMBER, "--model", MODELS / name)

    def test_each_form_of_support_gives_the_commands_labels_and_report(self) -> None:
        frame = pandas.read_csv(DECEMBER)
        rows = read_rows(NOVEMBER)
        chats = [list(chat) for _, chat in groupby(rows, lambda row: row["ticket_id"])]
        for support in [NOVEMBER, rows, chats, pandas.read_csv(NOVEMBER), polars.read_csv(NOVEMBER)]:
            with self.subTest(type(support)):
                labeller = fit_labeller(support)
                labelled = labeller.predict(frame).to_dict("records")
                stderr = self.assert_matches_command(labelled, DECEMBER, "--support", NOVEMBER, "--encoder", ENCODER)
                self.assertIn(labeller.cross_validation or "no report", stderr)

    def test_a_shuffled_frame_keeps_its_index_and_is_read_in_time_order(self) -> None:
        frame = pandas.read_csv(DECEMBER, parse_dates=["timestamp"]).sample(frac=1, random_state=1)
        file_order = frame.index.argsort()
        frame = frame.set_index("ticket_id")
        original = frame.copy()
        labelled = erc.Labeller(MODELS / "linear").predict(frame)
        pandas.testing.assert_frame_equal(frame, original)
        pandas.testing.assert_frame_equal(labelled[frame.columns], original)
        rows = labelled.iloc[file_order].to_dict("records")
        self.assert_matches_command(rows, DECEMBER, "--model", MODELS / "linear")

    def test_options_are_those_of_the_command(self) -> None:
        labeller = fit_labeller(
            [NOVEMBER, pandas.read_csv(DECEMBER)],
            roles={"end-user": "customer", "admin": "agent"},
            label_map={"churn_risk": "anger"},
            background="satisfaction",
            causal=True,
            precision="fp32",
        )
        path = self.directory / "renamed.csv"
        pandas.read_csv(OTHER_ROLES).rename(columns={"body": "Said"}).to_csv(path, index=False)
        labelled = labeller.predict(pandas.read_csv(path), columns={"text": "Said"})
        options = "--role end-user=customer --role admin=agent --map churn_risk=anger --background satisfaction"
        options += " --causal --precision fp32 --column text=Said"
        supports = ["--support", NOVEMBER, "--support", DECEMBER, "--encoder", ENCODER]
        stderr = self.assert_matches_command(labelled.to_dict("records"), path, *supports, *options.split())
        self.assertIn(labeller.cross_validation or "no report", stderr)

    def test_a_role_without_labels_gets_missing_values(self) -> None:
        labeller = fit_labeller(CUSTOMERS_ONLY)
        labelled = labeller.predict(polars.read_csv(DECEMBER))
        self.assertEqual(set(labelled.drop_nulls("predicted")["role"]), {"customer"})
        self.assert_matches_command(labelled.to_dicts(), DECEMBER, "--support", CUSTOMERS_ONLY, "--encoder", ENCODER)
        predictions = labeller.predict(read_rows(DECEMBER))
        self.assertEqual(predictions[0], {"predicted": None, "probabilities": None})

    def test_strings_are_independent_and_a_list_of_messages_is_one_conversation(self) -> None:
        labeller, model = erc.Labeller(MODELS / "linear"), ["--model", MODELS / "linear"]
        chats = [
            [],
            [{"speaker": "customer", "text": "what is this ?"}, {"speaker": "agent", "text": "so sorry !"}],
            [{"speaker": "customer", "text": "thank you 🙏"}],
        ]
        predictions = labeller.predict(chats)
        self.assertEqual(list(map(len, predictions)), [0, 2, 1])
        self.assertEqual(labeller.predict(chats[1]), predictions[1])
        rows = [message | {"conversation": index} for index, chat in enumerate(chats) for message in chat]
        flattened = flatten_predictions(prediction for chat in predictions for prediction in chat)
        self.assert_matches_command(flattened, self.write_json(rows), *model)

        self.assertEqual(len(labeller.predict(["a NUL \0, which CSV cannot hold"])), 1)
        texts = ["what is this ?", "so sorry !"]
        path = self.write_json([{"conversation": index, "text": text} for index, text in enumerate(texts)])
        self.assert_matches_command(flatten_predictions(labeller.predict(texts)), path, *model)

    def test_a_support_with_roles_labels_strings_and_then_roles_again(self) -> None:
        labeller, frame = fit_labeller(), polars.read_csv(DECEMBER)
        before = labeller.predict(frame)
        texts = ["what is this ?", "thank you !"]
        path = self.write_json([{"text": text} for text in texts])
        rows = flatten_predictions(labeller.predict(texts))
        self.assert_matches_command(rows, path, "--support", NOVEMBER, "--encoder", ENCODER)
        labeller.save(self.directory / "model")
        self.assertTrue(erc.Labeller(self.directory / "model").predict(frame).equals(before))
        self.assertTrue(labeller.predict(frame).equals(before))

    def test_pairs_and_bare_labels(self) -> None:
        pairs = [("what is this ?", "anger"), ("thank you", "joy"), ("my order", "neutral")]
        path = self.write_json([{"text": text, "label": label} for text, label in pairs])
        rows = fit_labeller(pairs).predict(polars.read_csv(DECEMBER)).to_dicts()
        self.assert_matches_command(rows, DECEMBER, "--support", path, "--encoder", ENCODER)

        labeller = erc.Labeller(labels={"anger": None, "thanks": "thank you for this"}, encoder=ENCODER)
        self.assertIsNone(labeller.cross_validation)
        rows = labeller.predict(polars.read_csv(DECEMBER)).to_dicts()
        self.assert_matches_command(rows, DECEMBER, "--labels", "anger,thanks=thank you for this", "--encoder", ENCODER)

    def test_the_command_reads_a_saved_model_which_only_force_replaces(self) -> None:
        labeller, model = fit_labeller(CUSTOMERS_ONLY), self.directory / "model"
        labeller.save(model)
        with self.assertRaisesRegex(erc.Error, "force"):
            labeller.save(model)
        labeller.save(model, force=True)
        self.assert_matches_command(labeller.predict(polars.read_csv(DECEMBER)).to_dicts(), DECEMBER, "--model", model)

    def test_empty_inputs_give_empty_results(self) -> None:
        labeller = erc.Labeller(MODELS / "linear")
        self.assertEqual(labeller.predict(list[str]()), [])
        for frame in [pandas.read_csv(DECEMBER).head(0), polars.read_csv(DECEMBER).head(0)]:
            added = ["predicted", *(f"p_{label}" for label in labeller.labels)]
            self.assertEqual(list(labeller.predict(frame).columns), [*frame.columns, *added])

    def test_errors_have_the_commands_message(self) -> None:
        missing = self.directory / "missing"
        with self.assertRaises(erc.Error) as raised:
            erc.Labeller(missing)
        self.assertEqual(run_predict(DECEMBER, "--model", missing).stderr, f"error: {raised.exception}\n")

        labeller, rows = erc.Labeller(MODELS / "linear"), [{"text": "private"}, {"text": {"a": "private"}}]
        with self.assertRaises(erc.Error) as raised:
            labeller.predict(pandas.DataFrame(rows))
        path = self.write_json(rows)
        expected = run_predict(path, "--model", MODELS / "linear").stderr.replace(str(path), "the frame")
        self.assertEqual(expected, f"error: {raised.exception}\n")
        self.assertIn("record 2", expected)

    def test_bad_arguments_are_rejected(self) -> None:
        labeller: Any = erc.Labeller(MODELS / "linear")
        for data, kind, message in [
            ("one string", TypeError, "must be a list"),
            (["text", None], TypeError, "must all be strings"),
            ([{"said": "a"}], erc.Error, "--column text=NAME"),
            (pandas.DataFrame([["a", "b"]], columns=["text", "text"]), erc.Error, "several columns named `text`"),
            (pandas.DataFrame({"text": ["a"], "predicted": ["b"]}), erc.Error, "already has a column"),
            (pandas.DataFrame({"messages": [[{"text": "a"}, {"text": "b"}]]}), erc.Error, "one message per row"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                labeller.predict(data)
        cases: list[tuple[dict[str, Any], type[Exception], str]] = [
            ({}, erc.Error, "`model`, `support` or `labels`"),
            ({"model": MODELS / "linear", "background": "joy"}, erc.Error, "`background` requires"),
            ({"model": MODELS / "linear", "precision": "fp8"}, erc.Error, "`precision`"),
            ({"model": MODELS / "linear", "device": "cuda"}, ValueError, "`device`"),
            ({"model": MODELS / "linear", "device": 99}, erc.Error, "no GPU 99"),
            ({"support": []}, ValueError, "`support` is empty"),
        ]
        for options, error_type, message in cases:
            with self.subTest(message), self.assertRaisesRegex(error_type, message):
                erc.Labeller(**options)

    def test_notes_go_to_the_logger(self) -> None:
        with self.assertLogs("erc", "INFO") as logs:
            erc.Labeller(MODELS / "linear").predict(polars.read_csv(DECEMBER))
        self.assertRegex("\n".join(logs.output), "the frame.*ticket_id")

    def test_threads_share_a_labeller(self) -> None:
        inputs = [[f"{'so ' * count}sorry"] for count in range(16)]
        with ThreadPoolExecutor(4) as pool:
            labeller = pool.submit(erc.Labeller, MODELS / "fine-tuned").result()
            actual = list(pool.map(labeller.predict, inputs))
        self.assertEqual(actual, [labeller.predict(texts) for texts in inputs])

    def test_a_blocked_call_releases_the_gil_and_is_interrupted(self) -> None:
        pipe = self.directory / "support.csv"
        os.mkfifo(pipe)
        is_interrupted = threading.Event()

        def interrupt_reader() -> None:
            # It returns once the call has opened the pipe, and the call then blocks until it is closed.
            with pipe.open("w"):
                os.kill(os.getpid(), signal.SIGINT)
                self.was_in_time = is_interrupted.wait(30)

        # A background job of a shell starts with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        thread = threading.Thread(target=interrupt_reader, daemon=True)
        thread.start()
        with self.assertRaises(KeyboardInterrupt):
            fit_labeller(pipe)
        is_interrupted.set()
        thread.join()
        self.assertTrue(self.was_in_time)

    def test_it_needs_no_other_package_and_writes_no_temporary_file(self) -> None:
        code = f"""
            import importlib.util, os, erc
            assert not any(map(importlib.util.find_spec, ["numpy", "pandas", "polars", "torch"]))
            labeller = erc.Labeller(support=[("so sorry", "anger"), ("it is", "neutral")], encoder={str(ENCODER)!r})
            print(len(labeller.predict(["thank you"])), flush=True)
            if os.fork() == 0:
                labeller.predict(["thank you"])
            os.wait()
        """
        result = run_python(code, TMPDIR=str(self.directory / "missing"))
        self.assertEqual((result.returncode, result.stdout), (0, "1\n"), result.stderr)
        self.assertIn("erc.Error: this process was forked", result.stderr)

    def test_a_missing_libtorch_names_the_remedy(self) -> None:
        for directory in ["", str(self.directory)]:
            result = run_python("import erc", ERC_LIBTORCH=directory)
            self.assertRegex(result.stderr, r"ImportError: .*pip install torch==2\.11\.0")

    def test_the_package_has_types_and_no_allocator_of_its_own(self) -> None:
        package = Path(erc.__file__).parent
        self.assertTrue(package.is_relative_to(sys.prefix))
        self.assertTrue((package / "py.typed").is_file() and (package / "_native.pyi").is_file())
        # A second allocator would be given blocks that libtorch or libc had allocated.
        self.assertFalse(b"mimalloc" in (package / "_native.abi3.so").read_bytes())

    def test_the_manuals_examples_run(self) -> None:
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
        (self.directory / "labelled.csv").write_bytes(NOVEMBER.read_bytes())
        (self.directory / "export.csv").write_bytes(DECEMBER.read_bytes())
        # The tiny encoder replaces the default one, which is a download of 1.1 GB.
        script = re.sub(r"Labeller\((?=support|labels)", f"Labeller(encoder={str(ENCODER)!r}, ", "".join(blocks))
        script = f"import os\nos.chdir({str(self.directory)!r})\n{script}"
        result = run_python(script, PYTHONPATH=os.environ["ERC_TEST_PACKAGES"])
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("Cross-validated", result.stdout)


if __name__ == "__main__":
    unittest.main()
