"""Synthetic test runs: a regression and its fix, a flaky test, a slowdown, a killed run and a current failure."""

import io
import random
from dataclasses import replace

from revtrail.accounts.services import Role, add_user
from revtrail.db.database import Database
from revtrail.history.repositories import load_repository
from revtrail.results.models import Outcome
from revtrail.results.services import Upload, store_run
from revtrail.sample import result_generator
from revtrail.sample.fixtures import JENKINS
from revtrail.sample.history import History
from revtrail.sample.result_generator import SyntheticTest

_SHAPES = ("7,7", "16,9", "33,17,2", "64,64,3")
_MISMATCH = (
    "Expectation 'num_mismatches <= absolute_tolerance_number' failed.\nCONTEXT:\n"
    "    {} values ({:.2f}%) mismatched (maximum tolerated 0.00%)"
)
_FIRST_TESTED_SUBJECT = "Add a matrix multiplication kernel"
_UNTESTED = {"Certify the transpose kernel", "Fix a warning in the tensor header", "Widen the pooling step for SVE"}
_BINDING_TESTS = ("import", "pooling", "softmax")
_TESTED_PULL_REFS = ("refs/pull/3/head", "refs/pull/6/head", "refs/pull/2/merge")
_FLAKY_RUN_SUBJECT = "Tile the matrix multiplication"
_KILLED_RUN_SUBJECT = "Move transpose beside the other layout code"


class _Library:
    """The state of the invented library after some of its commits."""

    def __init__(self) -> None:
        self.merged_subjects: list[str] = []
        self._random = random.Random(1)

    def generate_tests(self, backend: str) -> list[SyntheticTest]:
        kernels = ["Pooling", "Softmax", "MatMul"]
        kernels += ["Transpose"] * ("Add a transpose kernel" in self.merged_subjects)
        kernels += ["TopK"] * ("Add a top-k kernel" in self.merged_subjects)
        return [
            self._generate_test(backend, kernel, data_type, shape_index)
            for kernel in kernels
            for data_type in ("F32", "F16", "QASYMM8")
            for shape_index in range(len(_SHAPES))
        ]

    def _generate_test(self, backend: str, kernel: str, data_type: str, shape_index: int) -> SyntheticTest:
        microseconds = 40.0 * 3**shape_index * (4 if kernel == "MatMul" else 1)
        if kernel == "MatMul" and "Prefetch the next tile" in self.merged_subjects:
            microseconds *= 1.45
        name = f"{backend}/{kernel}/{data_type}/RunSmall@Shape={_SHAPES[shape_index]}:DataType={data_type}"
        test = SyntheticTest(name, microseconds=[microseconds * self._random.gauss(1, 0.02) for _ in range(4)])
        is_odd_size = shape_index % 2 == 0
        if kernel == "Softmax" and is_odd_size and self.merged_subjects[-1] == "Unroll the softmax loop":
            message = "in run src/cpu/kernels/Softmax.cpp:18: Window is outside the tensor"
            return replace(test, outcome=Outcome.CRASHED, message=message)
        is_broken = backend == "NEON" and "Accumulate in 32 bits" in self.merged_subjects
        if kernel == "MatMul" and data_type == "QASYMM8" and shape_index and is_broken:
            return replace(test, outcome=Outcome.FAILED, message=_MISMATCH.format(7 * shape_index, 4.5 / shape_index))
        return test


def add_runs(database: Database, repo_id: int, history: History) -> None:
    repo, library = load_repository(database, repo_id), _Library()
    with database.open_transaction() as connection:
        bot = add_user(connection, "sample-ci", JENKINS.email, Role.BOT)

    def upload_run(sha: str, config: str, file_name: str, text: str) -> None:
        store_run(database, repo, bot, Upload([(file_name, io.BytesIO(text.encode()))], sha, config))

    for seed, (subject, sha) in enumerate(history.shas.items(), 4100):
        library.merged_subjects.append(subject)
        if _FIRST_TESTED_SUBJECT not in library.merged_subjects or subject in _UNTESTED:
            continue
        header = result_generator.build_header(sha, "--iterations=5", "data", seed=seed, iterations=5)
        neon, opencl = library.generate_tests("NEON"), library.generate_tests("CL")
        if subject == _FLAKY_RUN_SUBJECT:
            flaky_failure = replace(opencl[5], outcome=Outcome.FAILED, message=_MISMATCH.format(1, 0.69))
            text = result_generator.format_acl_json(header, [*opencl[:5], flaky_failure, *opencl[6:]])
            upload_run(sha, "mali-opencl", "results.json", text)
        text = result_generator.format_acl_json(header, opencl)
        if subject == _KILLED_RUN_SUBJECT:
            text = text[: len(text) // 2]
        upload_run(sha, "mali-opencl", "results.json", text)
        upload_run(sha, "armv8a-neon", "console.txt", result_generator.format_pretty(header, neon))
        if subject.startswith("Prepare the"):
            tests = [SyntheticTest(f"tests.test_bindings.test_{name}") for name in _BINDING_TESTS]
            upload_run(sha, "python", "junit.xml", result_generator.format_junit(tests))

    for seed, (kernel, sha) in enumerate(history.proposed.items(), 4200):
        header = result_generator.build_header(sha, "--iterations=5", "data", seed=seed, iterations=5)
        tests = library.generate_tests("CL")
        if kernel == "Pad":
            tests[:2] = [replace(test, outcome=Outcome.FAILED, message=_MISMATCH.format(9, 18.4)) for test in tests[:2]]
        upload_run(sha, "mali-opencl", "results.json", result_generator.format_acl_json(header, tests))

    # #3 is merged with the tree that was tested, and #6 with another. #2 is tested as GitHub would merge it.
    for ref in _TESTED_PULL_REFS:
        tests = [SyntheticTest(f"tests.test_bindings.test_{name}") for name in _BINDING_TESTS]
        upload_run(history.writer.tips[ref], "python", "junit.xml", result_generator.format_junit(tests))
