"""The OpenAPI description."""

import subprocess
import sys
from collections import Counter

import pytest
from pydantic import BaseModel

# Their models parse other systems' data, or Gerrit requests, and are not in the description.
NON_API_PACKAGES = ("revtrail.reviews.github", "revtrail.reviews.notedb", "revtrail.api.gerrit", "revtrail.backup")
# The description is built once in a process, so this needs a new one.
CONCURRENT_BUILD_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from revtrail.api.openapi import describe_api
from revtrail.db.migrate import open_database
from revtrail.web.app import create_app

def get_components(_):
    with app.test_request_context():
        return describe_api()["components"]

app = create_app(open_database(Path(sys.argv[1])))
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(4) as executor:
    components = list(executor.map(get_components, range(4)))
print(len(set(map(id, components))))
"""


def find_subclasses(base):
    return {model for subclass in base.__subclasses__() for model in (subclass, *find_subclasses(subclass))}


def test_schema_class_names_are_unique(sample):
    """Components are keyed by class name, so a duplicate would describe another endpoint's fields."""
    components = sample.get_response("/api/v1/openapi.json").json["components"]["schemas"]
    models = [model for model in find_subclasses(BaseModel) if model.__module__.startswith("revtrail.")]
    names = Counter(model.__name__ for model in models if not model.__module__.startswith(NON_API_PACKAGES))
    assert {names[name] for name in components if name in names} == {1}


@pytest.mark.slow
def test_concurrent_first_requests_build_one_description(tmp_path):
    """A second build lacks the nested schemas, which the first has moved."""
    assert subprocess.check_output([sys.executable, "-c", CONCURRENT_BUILD_SCRIPT, tmp_path], text=True) == "1\n"
