"""Requests between a force-push with gc in a local source and the next sync."""

ROUTES = [
    "+archive/{sha}.tar.gz",
    "+archive/main.tar",
    "+archive/{sha}/src.tar.gz",
    "+/{sha}",
    "+/{sha}?format=JSON",
    "+/{sha}?format=TEXT",
    "+/{sha}/",
    "+/{sha}/?format=JSON&recursive=1&long=1",
    "+/{sha}/src/a.c",
    "+/{sha}/src/a.c?format=TEXT",
    "+/{sha}^!/",
    "+/{sha}^!/?format=TEXT",
    "+/{base}..{sha}/",
    "+raw/{sha}/src/a.c",
    "+blame/{sha}/src/a.c",
    "+blame/{sha}/src/a.c?format=JSON",
    "+log/{sha}/src/a.c",
    "+log/{sha}?format=JSON&name-status=1",
    "+patch/{sha}",
    "+grep/{sha}?s=new",
    "+find/{sha}?q=a",
    "+doc/{sha}/README.md",
    "",
]


def test_routes_give_no_internal_error_for_pruned_commit(service, source):
    base = source.create_commit(files={"src/a.c": "old\n"})
    sha = source.create_commit(files={"src/a.c": "new\n", "README.md": "# new\n"})
    source.run_git("gc", "--quiet")
    service.add_repository(source)
    # After the gc, the pooled git process can still read the deleted pack, and a new process cannot.
    service.get_response(f"/demo/+/{sha}/src/a.c")
    source.run_git("reset", "--quiet", "--hard", base)
    source.run_git("reflog", "expire", "--expire=now", "--all")
    source.run_git("gc", "--quiet", "--prune=now")

    urls = [f"/demo/{route}".format(sha=sha, base=base) for route in ROUTES]
    urls += [f"/api/v1/commits/{sha}", f"/api/v1/compare?base={base}&head={sha}"]
    responses = {url: service.client.get(url, buffered=True) for url in urls}
    assert [url for url, response in responses.items() if response.status_code == 500] == []
    assert "pattern cannot be searched" not in responses[f"/demo/+grep/{sha}?s=new"].text
    archive = responses[f"/demo/+archive/{sha}.tar.gz"]
    assert (archive.status_code, "not available" in archive.text) == (404, True)


def test_archive_with_missing_subtree_is_not_found(service, source):
    sha = source.create_commit(files={"src/a.c": "text\n"})
    service.add_repository(source)
    subtree = source.get_sha("HEAD:src")
    (source.path / ".git/objects" / subtree[:2] / subtree[2:]).unlink()
    assert "not available" in service.get_response(f"/demo/+archive/{sha}.tar.gz", 404).text
    assert "pattern cannot be searched" not in service.get_response(f"/demo/+grep/{sha}", s="text").text
