"""Writes a synthetic history of any length, with merges, 3,000 people and 1,000 tags.

usage: python benchmarks/generate_history.py NEW_REPOSITORY.git COMMITS [SEED]
"""

import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PERSON_COUNT = 3000
TAG_COUNT = 1000
FILE_COUNT = 20_000
WORD_COUNT = 30_000
MERGES_PER_COMMIT = 0.05
START_TIME = 1_300_000_000
SPAN_SECONDS = 400_000_000
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class HistoryGenerator:
    def __init__(self, commit_count: int, seed: int) -> None:
        self.commit_count = commit_count
        self.rng = random.Random(seed)
        self.mark = 0
        self.words = [self.generate_word() for _ in range(WORD_COUNT)]
        names = [(self.generate_word(), self.generate_word()) for _ in range(PERSON_COUNT)]
        self.people = [f"{first.title()} {last.title()} <{first}.{last}@example.org>" for first, last in names]
        self.files = [
            f"src/d{index % 24}/e{index // 24 % 24}/{self.generate_word()}.cpp" for index in range(FILE_COUNT)
        ]

    def generate_word(self) -> str:
        return "".join(self.rng.choices(SYLLABLES, k=self.rng.randint(2, 4)))

    def choose_skewed(self, population: list[str]) -> str:
        """Return a random element of `population`, skewed towards the first few, as in real histories."""
        return population[int(len(population) * self.rng.random() ** 3)]

    def generate_file_changes(self) -> str:
        paths = {self.choose_skewed(self.files) for _ in range(self.rng.randint(1, 4))}
        content = f"// Invented.\nint version = {self.mark};\n"
        return "".join(f"M 644 inline {path}\ndata {len(content)}\n{content}" for path in sorted(paths))

    def generate_message(self, author: str) -> str:
        rng = self.rng
        subject, body = (" ".join(self.choose_skewed(self.words) for _ in range(length)) for length in (6, 20))
        footer = [f"Resolves: INV-{1000 + self.mark // 3}", f"Change-Id: I{rng.getrandbits(160):040x}"]
        if rng.random() < 0.99:
            footer.append(f"Signed-off-by: {author}")
        footer.append(f"Reviewed-on: https://review.example.org/c/invented/+/{self.mark}")
        footer += [f"Reviewed-by: {self.choose_skewed(self.people)}" for _ in range(rng.choice((0, 1, 1, 1, 2)))]
        return f"{subject.capitalize()}\n\n{body}\n\n" + "\n".join([*footer, "Tested-by: CI <ci@example.org>\n"])

    def generate_commit(self, ref: str, parents: list[int], changes: str) -> str:
        self.mark += 1
        author = self.choose_skewed(self.people)
        message = self.generate_message(author)
        signature = f"{author} {START_TIME + self.mark * SPAN_SECONDS // self.commit_count} +0000"
        parent_lines = "".join(f"{'merge' if index else 'from'} :{parent}\n" for index, parent in enumerate(parents))
        header = f"commit {ref}\nmark :{self.mark}\ncommitter {signature}\n"
        return f"{header}data {len(message)}\n{message}{parent_lines}{changes}\n"

    def generate_import_stream(self) -> Iterator[str]:
        tag_count = 0
        yield self.generate_commit("refs/heads/main", [], self.generate_file_changes())
        while self.mark < self.commit_count:
            main = self.mark
            if self.rng.random() < MERGES_PER_COMMIT and self.commit_count - main > 5:
                side_changes = [self.generate_file_changes() for _ in range(self.rng.randint(1, 3))]
                for changes in side_changes:
                    yield self.generate_commit("refs/heads/topic", [self.mark], changes)
                yield self.generate_commit("refs/heads/main", [main], self.generate_file_changes())
                yield self.generate_commit("refs/heads/main", [self.mark, self.mark - 1], "".join(side_changes))
            else:
                yield self.generate_commit("refs/heads/main", [], self.generate_file_changes())
            if tag_count < self.mark * TAG_COUNT // self.commit_count:
                tag_count += 1
                yield f"reset refs/tags/v{tag_count}\nfrom :{self.mark}\n"


def generate_history(path: Path, commit_count: int, seed: int = 1) -> None:
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], check=True)
    with subprocess.Popen(["git", "-C", path, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as git:
        git.stdin.writelines(HistoryGenerator(commit_count, seed).generate_import_stream())
    if git.returncode:
        raise SystemExit("git fast-import failed")
    subprocess.run(["git", "-C", path, "pack-refs", "--all"], check=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    generate_history(Path(sys.argv[1]), *map(int, sys.argv[2:]))
