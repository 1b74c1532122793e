"""The shell command that runs one test again."""

import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

from revtrail.results.invocation import Invocation
from revtrail.results.models import ReportMetadata
from revtrail.results.parsers.junit_names import strip_qualifier

_REGEX_SYNTAX = re.compile(r"[\\^$.*+?()[\]{}|]")
_FAILURE_SEED = re.compile(r"^[ \t]*Seed: ([0-9]{1,10})[ \t]*$", re.MULTILINE)
_PLAIN_PATH = re.compile(r"[\w./+-]*arm_compute[\w.-]*")


def select_rerun_command(
    name: str, origins: Sequence[ReportMetadata], report: int | None, message: str = ""
) -> str | None:
    """Return the rerun command for shard index `report`. If that is None, all `origins` must agree."""
    if report is not None:
        return build_rerun_command(name, origins[report], message)
    commands = {build_rerun_command(name, origin, message) for origin in origins}
    return commands.pop() if len(commands) == 1 else None


def build_rerun_command(name: str, origin: ReportMetadata, message: str = "") -> str | None:
    """Return the command that reruns the test `name`, or None for an unknown runner.

    Every argument is quoted, because names come from an uploaded file. `message` is the test's failure message, which
    contains the seed if the header has `Seed = Dynamic`.
    """
    base_name = strip_qualifier(name) if origin.format == "junit" else name
    match origin.runner:
        case "ComputeLibrary":
            args = _build_acl_args(base_name, origin, message)
        case "pytest":
            args = _build_pytest_args(base_name)
        case "CTest":
            args = ["ctest", "--output-on-failure", "-R", _build_exact_pattern(base_name)]
        case "GoogleTest":
            args = ["./TEST_PROGRAM", f"--gtest_filter={base_name}"]
        case "Surefire":
            test_class, _, method = re.split(r"[\[(]", base_name)[0].rpartition(".")
            args = ["mvn", "test", f"-Dtest={test_class}#{method}"]
        case _:
            return None
    return " ".join(map(_quote_argument, args))


def _build_acl_args(name: str, origin: ReportMetadata, message: str) -> list[str]:
    """The binary's --rerun-cmd is not used: it omits the mode and does not escape the name, so it may match nothing."""
    invocation = Invocation.from_origin(origin)
    program = invocation.program if _PLAIN_PATH.fullmatch(invocation.program) else "./arm_compute_validation"
    args = [program, f"--filter={_build_exact_pattern(name)}"]
    if invocation.dataset_mode not in ("", "precommit"):
        args.append(f"--mode={invocation.dataset_mode}")
    if invocation.seed:
        args.append(f"--seed={invocation.seed}")
    elif failure_seed := _FAILURE_SEED.search(message):
        args.append(f"--seed={failure_seed[1]}")
    if threads := invocation.options.get("threads"):
        args.append(f"--threads={threads}")
    return [*args, invocation.assets] if invocation.assets else args


def _build_pytest_args(name: str) -> list[str]:
    dotted, bracket, parameters = name.partition("[")
    *containers, function = dotted.split(".")
    module = list(takewhile(lambda part: not part[:1].isupper(), containers))
    if not module:
        return ["pytest", "-k", function]
    node_id = "::".join(["/".join(module) + ".py", *containers[len(module) :], function + bracket + parameters])
    return ["pytest", node_id]


def _build_exact_pattern(name: str) -> str:
    return "^" + _REGEX_SYNTAX.sub(r"\\\g<0>", name) + "$"


def _quote_argument(argument: str) -> str:
    if option := re.match(r"--?\w+=", argument):
        return option[0] + shlex.quote(argument[option.end() :])
    return shlex.quote(argument)
