"""Checks the manual against the product. tests/deployment covers the systemd unit and the nginx configuration."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import click
import pytest

from revtrail.cli import main
from revtrail.sample import result_generator
from revtrail.sample.builder import build_sample
from tests.support.doc_helpers import PAGES, ROOT, get_anchors, get_code_lines, get_examples, render_doc
from tests.support.repositories import run_git
from tests.support.service import Service

SETUP_PAGE = "docs/sample.md"
# Their examples install the project, or run its tests, benchmarks, fault injection and fuzzers.
DEVELOPER_PAGES = {"README.md", "CONTRIBUTING.md", "docs/limits.md", "docs/reliability.md", "docs/speed.md"}
OPTION_PATTERN = r"(?<![\w-])--[a-z][a-z-]*"
VARIABLE_PATTERN = r"\bREVTRAIL_[A-Z_]+"
ALL_CODE = [line for page in PAGES for line in get_code_lines(page)]


def get_runnable_examples(page):
    return [example for example in get_examples(page, "sh") if not example.startswith("# Needs ")]


def iter_commands(command=main, name="revtrail"):
    if isinstance(command, click.Group):
        for word in command.list_commands(None):
            yield from iter_commands(command.get_command(None, word), f"{name} {word}")
    else:
        yield name, command


def get_options(command):
    return [param for param in command.params if isinstance(param, click.Option) and not param.hidden]


def get_flags(command):
    return {flag for option in get_options(command) for flag in option.opts + option.secondary_opts}


@pytest.fixture(scope="module")
def sample_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manual") / "sample"
    build_sample(directory).database.close()
    return directory


@pytest.fixture
def run_examples(sample_template, tmp_path):
    """A function that runs examples after the setup of docs/sample.md, with a temporary HOME and server."""
    data = shutil.copytree(sample_template, tmp_path / ".local/share/revtrail/sample")
    env = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    env["REVTRAIL_GITHUB_API_URL"] = "off"
    run_git(tmp_path, "config", "--file=.gitconfig", "user.name", "Mira Okonkwo")
    run_git(tmp_path, "config", "--file=.gitconfig", "user.email", "mira@example.org")
    with closing(Service(data)) as service, service.run_server("--sample", "--data", data.parent) as url:

        def run_examples(*blocks):
            script = "".join([*get_examples(SETUP_PAGE, "sh"), *blocks]).replace("http://127.0.0.1:8000", url)
            script = re.sub(r"(?m)^(.*?) +# .*exits with 1.*", r"code=0; \1 || code=$?; test $code = 1", script)
            shell = ["bash", "-euxo", "pipefail", "-c", script]
            process = subprocess.run(shell, cwd=tmp_path, env=env, input=b"a typed password\n", capture_output=True)
            assert process.returncode == 0, (process.stdout[-1000:] + process.stderr[-2000:]).decode(errors="replace")
            return service

        yield run_examples


def create_stub_build(directory, sha):
    """Write a stub of ComputeLibrary's test program and its output. Return the command that copies them to the cwd."""
    header, tests = (
        result_generator.build_header(sha, "data"),
        [result_generator.SyntheticTest(f"NEON/Pooling/Run{n}") for n in range(2)],
    )
    (directory / "output.txt").write_text(result_generator.format_pretty(header, tests))
    for number, test in enumerate(tests):
        (directory / f"shard-{number}.json").write_text(result_generator.format_acl_json(header, [test]))
    (directory / "arm_compute_validation").write_text("#!/bin/sh\ncat ~/output.txt\n")
    (directory / "arm_compute_validation").chmod(0o755)
    return "cp ~/arm_compute_validation ~/shard-*.json .\n"


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if get_runnable_examples(page) and page not in {*DEVELOPER_PAGES, SETUP_PAGE, "docs/test-results.md"}
    ],
)
@pytest.mark.slow
def test_doc_examples_run_on_sample(run_examples, page):
    run_examples(*get_runnable_examples(page))


@pytest.mark.slow
def test_upload_examples_store_runs(run_examples, sample_template, tmp_path):
    page, sha = "docs/test-results.md", run_git(sample_template / "TensorKernels.git", "rev-parse", "main").strip()
    ci_steps = [re.search(r"curl (.*\\\n)+.*\n", get_examples(page, language)[0])[0] for language in ("groovy", "yaml")]
    ci_variables = "BUILD_TAG=jenkins-7 GITHUB_RUN_ID=8 GITHUB_RUN_ATTEMPT=1\n"
    service = run_examples(create_stub_build(tmp_path, sha), *get_runnable_examples(page), ci_variables, *ci_steps)
    runs = service.get_response("/api/v1/runs", commit=sha).json["items"]
    assert [run["config"] for run in runs[:5]] == ["neon", "neon", "neon", "linux-armv8a-neon", "python"]


def test_change_search_examples_are_valid(sample):
    queries = get_examples("docs/reviewing.md", "changes")[0].replace(":self", ":mira@example.org").splitlines()
    assert sum(len(sample.get_response("/api/v1/changes", q=query).json["items"]) for query in queries) > 0


def test_sample_tour_urls_exist(sample):
    for path in render_doc(SETUP_PAGE).xpath("//td[2]/code/text()") or pytest.fail("The tour has no URL"):
        sample.get_response(f"/sample/TensorKernels/{path}")


@pytest.mark.parametrize("page", PAGES)
def test_documented_commands_and_options_exist(page):
    commands_by_name = dict(iter_commands())
    for line in get_code_lines(page):
        line = line.partition(" # ")[0].replace("bin/serve", "revtrail serve")
        for invocation in re.findall(r"(?:^\s*|exec |\$\(|bin/)(revtrail [a-z][^;)]*?)(?:$| \| |[;)])", line):
            name = next((name for name in commands_by_name if f"{invocation} ".startswith(f"{name} ")), None)
            assert name, line
            assert set(re.findall(OPTION_PATTERN, invocation)) <= get_flags(commands_by_name[name]) | {"--help"}, line


@pytest.mark.parametrize("page", PAGES)
def test_documented_scripts_exist(page):
    code = "\n".join(get_code_lines(page))
    scripts = re.findall(r"(?<![\w/+])(?:bin|\.ci|benchmarks|tests)/[\w./-]+", code)
    modules = [name.replace(".", "/") for name in re.findall(r"python -m ([\w.]+)", code)]
    # restore-corpus comes with the reference material.
    assert {path for path in scripts if not (ROOT / path).exists()} <= {"bin/restore-corpus"}
    assert [name for name in modules if not ((ROOT / name).is_dir() or (ROOT / f"{name}.py").exists())] == []


@pytest.mark.parametrize("page", PAGES)
def test_doc_links_resolve_to_files_and_headings(page):
    for link in map(urlsplit, render_doc(page).xpath("//a/@href | //img/@src")):
        if not link.scheme:
            target = ((ROOT / page).parent / link.path).resolve() if link.path else ROOT / page
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in get_anchors(str(target.relative_to(ROOT))), link.geturl()


def test_readme_lists_every_doc_page():
    assert set(PAGES) - set(render_doc("README.md").xpath("//table//a/@href")) == {"README.md"}


@pytest.mark.parametrize(("name", "command"), list(iter_commands()), ids=[name for name, _ in iter_commands()])
def test_command_and_options_are_documented(name, command):
    """An option may be documented on a page that names the command, one linked from it, or docs/repositories.md."""
    short = name.removeprefix("revtrail ")
    pages = {page for page in PAGES if any(name in line or line == short for line in get_code_lines(page))}
    assert any(name in line for line in ALL_CODE)
    linked = {f"docs/{urlsplit(href).path}" for page in pages for href in render_doc(page).xpath("//a/@href")}
    code = "\n".join(
        line for page in pages | (linked & set(PAGES)) | {"docs/repositories.md"} for line in get_code_lines(page)
    )
    documented = set(re.findall(OPTION_PATTERN, code))
    flag_groups = (option.opts + option.secondary_opts for option in get_options(command))
    assert [flags for flags in flag_groups if not documented & set(flags)] == []


def test_environment_variables_match_docs():
    sources = [*ROOT.glob("app/**/*.py"), ROOT / "tests/conftest.py"]
    used = {name for source in sources for name in re.findall(VARIABLE_PATTERN + r"(?<!_)\b", source.read_text())}
    options = [option for _, command in iter_commands() for option in get_options(command) if option.envvar]
    # docs/repositories.md says how a setting's variable is named.
    derived_variables = {
        option.envvar
        for option in options
        if option.envvar == "REVTRAIL" + option.opts[0][1:].replace("-", "_").upper()
    }
    used |= {option.envvar for option in options}
    documented = set(re.findall(VARIABLE_PATTERN, "\n".join(ALL_CODE)))
    assert used - derived_variables - documented == set()
    assert documented - used == set()


def test_api_endpoints_match_docs(sample):
    def normalize_endpoint(method, path):
        return method.upper(), re.sub(r"\{\w+\}", "{}", path)

    paths = sample.get_response("/api/v1/openapi.json").json["paths"]
    served = {normalize_endpoint(method, path) for path, operations in paths.items() for method in operations}
    endpoints = (text.rpartition(" ") for text in render_doc("docs/api.md").xpath("//td[2]/code/text()"))
    assert {normalize_endpoint(method or "GET", f"/api/v1{path}") for method, _, path in endpoints} == served
