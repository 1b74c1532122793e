"""The base class of the fuzz targets."""

from pathlib import Path

from revtrail.git.command import Git
from revtrail.history.repositories import load_repositories
from revtrail.sample.builder import build_sample


class Target:
    """Accepts arbitrary bytes, and raises only on a bug in Revtrail."""

    max_input_bytes = 4096

    def __init__(self, sample_directory: Path) -> None:
        self._sample = build_sample(sample_directory)
        self.database = self._sample.database
        self._repos = list(load_repositories(self.database).values())
        self._git = Git(sample_directory / "TensorKernels.git")

    def build_seeds(self) -> list[bytes]:
        raise NotImplementedError

    def __call__(self, data: bytes) -> None:
        raise NotImplementedError
