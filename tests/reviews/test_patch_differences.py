from revtrail.reviews.evidence.patch_differences import compare_patches


def read_patch(source, sha):
    return source.run_git("show", "--format=", sha).encode()


def test_compare_patches_distinguishes_headers_from_content_and_counts_repeats(source):
    base = source.create_commit(files={"a b.sql": "-- comment\n", "old.txt": "old\n"})
    reviewed = source.create_commit(files={"a b.sql": "++ b/x\nsame\nsame\n", "old.txt": None})
    source.run_git("reset", "--quiet", "--hard", base)
    merged = source.create_commit(files={"a b.sql": "-- comment\nsame\n@@ new\n"})
    difference = compare_patches(read_patch(source, reviewed), read_patch(source, merged))
    assert difference.only_reviewed == [
        ("a b.sql", "--- comment"),
        ("a b.sql", "+++ b/x"),
        ("a b.sql", "+same"),
        ("old.txt", "-old"),
    ]
    assert difference.only_merged == [("a b.sql", "+@@ new")]
