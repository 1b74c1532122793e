"""Coverage-guided fuzzing of one parser, with atheris.

usage: python -m fuzzing.parsers TARGET [--seconds N] [libFuzzer's options, seed directories, or a finding to replay]
"""

import argparse
import ast
import re
import sys
import time
from pathlib import Path

import atheris
from atheris.import_hook import HookManager

from fuzzing.instrumentation import PACKAGE_DIRECTORY, PATTERNS_BY_TARGET, list_instrumented_files

_MAX_MEMORY_MEGABYTES = 1024
_MAX_CPU_SECONDS = 3
# Wall-clock timeout for an input that hangs, with a margin for a busy machine.
_TIMEOUT_SECONDS = 30


def build_dictionary(files: list[Path]) -> str:
    words = set()
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes) and node.value:
                text = node.value.encode(errors="replace") if isinstance(node.value, str) else node.value
                if len(text) <= 24:
                    words.add(text)
                elif b"\\" in text:
                    words.update(re.findall(rb"(?<!\\)[A-Za-z][A-Za-z -]{3,30}", text))
    words |= {
        b"9" * 10,
        b"9" * 20,
        b"-1",
        b"%00",
        b"%FF",
        b"%0A",
        b"%2F",
        *(character.encode() for character in "²İ٣\u2028"),
    }
    return "".join('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in word)) for word in sorted(words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=PATTERNS_BY_TARGET)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--folder", type=Path, default=Path("build/fuzzing"), help="For the corpus and the findings.")
    options, fuzzer_arguments = parser.parse_known_args()
    files = list_instrumented_files(options.target)
    # Atheris includes by top-level package alone, and instrumenting the rest would be slow.
    other_files = set(PACKAGE_DIRECTORY.rglob("*.py")) - set(files)
    excluded = [".".join(file.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts) for file in other_files]
    # Atheris 3.1 never frees the result of a comparison that it traces, and in a search those are whole SQL clauses.
    traces_comparisons = options.target not in ("queries", "references")
    with HookManager({"revtrail"}, set(excluded), enable_loader_override=True, trace_dataflow=traces_comparisons):
        from fuzzing.targets import TARGETS
    target = TARGETS[options.target](options.folder / "sample")
    corpus, dictionary_path = options.folder / options.target, options.folder / f"{options.target}.dict"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.build_seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    dictionary_path.write_text(build_dictionary(files))

    @atheris.instrument_func
    def try_input(data: bytes) -> None:
        start = time.process_time()
        target(data)
        assert time.process_time() - start < _MAX_CPU_SECONDS, "This input takes too long."

    is_replay = any(Path(argument).is_file() for argument in fuzzer_arguments)
    arguments = [
        f"-max_total_time={options.seconds}",
        f"-max_len={target.max_input_bytes}",
        f"-rss_limit_mb={_MAX_MEMORY_MEGABYTES}",
        f"-timeout={_TIMEOUT_SECONDS}",
        f"-dict={dictionary_path}",
        f"-artifact_prefix={corpus}-",
        "-len_control=0",  # Otherwise a short run never reaches inputs longer than its seeds.
        "-print_final_stats=1",
        *([] if is_replay else [str(corpus)]),
    ]
    atheris.Setup([sys.argv[0], *arguments, *fuzzer_arguments], try_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
