"""The synthetic history used by the tests of Gitiles pages."""

import base64

from tests.support.repositories import PRIYA, TOBIAS, build_signed_message

PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")
CHANGE_ID = "I" + "5a" * 20
MODULE_ID = "1" * 40
SPECIAL_FILE_NAMES = [
    "with space.txt",
    "100%25 +plus+.txt",
    "what?#now&.txt",
    '<b>"it\'s".txt',
    "line\nbreak\t.txt",
    "back\\slash.txt",
    "naïve 日本.txt",
    "caf\udce9.txt",
    "--output=x",
    ":(glob)*",
    "a..b^!~1",
    "+log",
]


def generate_source_code(count, changed=()):
    return "".join(f"int {'changed' if n in changed else 'value'}_{n} = {n};\n" for n in range(1, count + 1))


def build_history(source):
    """root - edit - rename - merge - odd on `main`; `topic/side` forks at edit. Each commit has a tag."""

    def create_tagged_commit(tag, files, message=None, **identities):
        source.create_commit(message or build_signed_message(f"Show {tag}"), files, **identities)
        source.run_git("tag", tag)

    root_files = {
        "README.md": "# First title\n",
        "docs/guide.md": "# Guide\n\n[code](../src/core.c#3) ![logo](/logo.png)\n",
        "docs/index.md": "# Index\n",
        "logo.png": PNG,
        "src/old.c": generate_source_code(30),
        "gone.txt": "Soon to be deleted.\n",
    }
    create_tagged_commit("root", root_files)
    footers = f"Change-Id: {CHANGE_ID}", f"Reviewed-by: {PRIYA}"
    message = build_signed_message("Edit <one> line\n\nSee https://example.org/why.", *footers, by=TOBIAS)
    create_tagged_commit(
        "edit", {"src/old.c": generate_source_code(30, [3]), "README.md": "# Second title\n"}, message, author=TOBIAS
    )
    source.run_git("switch", "--quiet", "--create", "topic/side")
    create_tagged_commit("side", {"side.txt": "side\n"}, committer=PRIYA)
    source.run_git("switch", "--quiet", "main")
    renamed_files = {
        "src/old.c": None,
        "src/core.c": generate_source_code(30, [3, 20]),
        "gone.txt": None,
        "lone/er/est/file": "x\n",
    }
    create_tagged_commit("rename", renamed_files)
    source.merge_branch("topic/side")
    source.run_git("tag", "merge")

    (source.path / "run.sh").write_text("#!/bin/sh\n")
    (source.path / "run.sh").chmod(0o755)
    (source.path / "link").symlink_to("src/core.c")
    (source.path / "escape").symlink_to("/etc/passwd")
    (source.path / "module").mkdir()
    source.run_git("update-index", "--add", "--cacheinfo", f"160000,{MODULE_ID},module")
    special_files = {
        ".gitmodules": '[submodule "m"]\n\tpath = module\n\turl = https://user:secret@example.org/module.git\n',
        "empty": "",
        "data.bin": b"\0\1\2",
        "page.html": "<script>alert(1)</script>\n",
        "image.svg": '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>\n',
        "hidden.c": "a /* \u202e */ b\rc\r\nend",
    }
    create_tagged_commit(
        "odd", special_files | {f"odd/{name}": f"number {n}\n" for n, name in enumerate(SPECIAL_FILE_NAMES)}
    )
    source.run_git("tag", "--annotate", "--message=First release", "v1.0", author=PRIYA, time=source.clock + 60)
    source.run_git("notes", "add", "--message=A later thought", "edit")
