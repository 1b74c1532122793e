"""Synthetic history and notes for the tests of diff pages."""

from revtrail.web.diffs.components import FILES_PER_PAGE, LineLocation

NOTES = [
    LineLocation("code.c", "new", 50),
    LineLocation("code.c", "old", 50),
    LineLocation("code.c", "old", 80),
    LineLocation("code.c", "new", 999),
    LineLocation("large.txt", "new", 7),
    LineLocation("logo.png"),
    LineLocation("untouched.txt", "new", 1),
]


def build_c_source(changed):
    lines = [f"int value_{n} = {n};" for n in range(1, 201)]
    if changed:
        lines[49] = "int value_50 = 5000;"
        lines[149:150] = ["/* <script>alert(1)</script> */", lines[149]]
    return "\n".join(lines) + "\n"


def build_history(source):
    """Create one tagged commit per test scenario in `source`."""

    def create_tagged_commit(tag, files):
        source.create_commit(f"Show {tag}\n", files)
        source.run_git("tag", tag)

    create_tagged_commit("root", {"code.c": build_c_source(False), "logo.png": b"\x89PNG\0", "untouched.txt": "same\n"})
    large_text = "".join(f"row {n}\n" for n in range(1, 2001))
    create_tagged_commit("basic", {"code.c": build_c_source(True), "large.txt": large_text, "logo.png": b"\x89PNG\0\0"})
    create_tagged_commit("many", {f"many/{n:03}.py": f"number = {n}\n" for n in range(FILES_PER_PAGE + 5)})
    create_tagged_commit(
        "plain",
        {"special/run": "go\n", "special/space": "a b\n", "special/text": b"caf\xe9\nend\n", "special/link": "x\n"},
    )

    (source.path / "special/run").chmod(0o755)
    (source.path / "special/link").unlink()
    (source.path / "special/link").symlink_to("run")
    (source.path / "special/module").mkdir()
    source.run_git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},special/module")
    special_name = 'special/<b>"caf\udce9 ?#%\n.c'
    create_tagged_commit(
        "special",
        {
            special_name: "int a; /* \u202e */\n",
            "special/empty": "",
            "special/space": "a  b\r\n",
            "special/text": b"caf\xe8\nend",
            "code.c": None,
            "special/moved.c": build_c_source(False),
        },
    )
