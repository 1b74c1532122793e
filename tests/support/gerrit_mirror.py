"""Writes NoteDb refs into a test repository, as Gerrit does."""

import json

SERVER = "5e7f0c1a-0000-4000-8000-000000000001"
GERRIT = "Gerrit Code Review <gerrit@example.org>"
OWNER, ALICE, BOB = 1001, 1002, 1003


PROJECT = "ml/Compute Library"


def format_ident(account, name=None):
    return f"{name or f'Gerrit User {account}'} <{account}@{SERVER}>"


def build_change_id(number):
    return f"I{number:040x}"


def build_note_comment(uuid, text, *, by=ALICE, patch_set=1, path="a.txt", line=1, second=0, **fields):
    return {
        "key": {"uuid": uuid, "filename": path, "patchSetId": patch_set},
        "lineNbr": line,
        "author": {"id": by},
        "writtenOn": f"2023-11-15T10:00:{second:02}Z",
        "side": 1,
        "message": text,
        "serverId": SERVER,
        "unresolved": True,
        **fields,
    }


class GerritChange:
    """A change on `main` with its first patch set."""

    def __init__(self, source, number, subject=None, *footers, files=None):
        self.source = source
        self.number = number
        self.subject = subject or f"Change {number}"
        self.refs = f"refs/changes/{number % 100:02}/{number}"
        self.shas = []
        self.meta = None
        self.notes = source.run_git("mktree", stdin="")
        self.upload_patch_set(f"Change-id: {build_change_id(number)}", "Branch: refs/heads/main", *footers, files=files)

    def upload_patch_set(self, *footers, files=None):
        number = len(self.shas) + 1
        self.source.run_git("checkout", "--quiet", "--detach", "main")
        message = f"{self.subject}\n\nChange-Id: {build_change_id(self.number)}\n"
        self.shas.append(self.source.create_commit(message, files or {"a.txt": f"{self.number}\n{number}\n"}))
        self.source.run_git("checkout", "--quiet", "main")
        self.source.run_git("update-ref", f"{self.refs}/{number}", self.shas[-1])
        footers = (f"Subject: {self.subject}", f"Commit: {self.shas[-1]}", *footers)
        self.add_update(*footers, body=f"Uploaded patch set {number}.")

    def add_update(self, *footers, by=OWNER, body=None, patch_set=None):
        """Append a meta commit. `by` is an account id or a complete git ident."""
        self.source.clock += 60
        last_paragraph = "\n".join([f"Patch-set: {patch_set or len(self.shas)}", *footers, ""])
        message = "\n\n".join(filter(None, ["Update", body, last_paragraph]))
        parent = ("-p", self.meta) if self.meta else ()
        author = format_ident(by) if isinstance(by, int) else by
        self.meta = self.source.run_git(
            "commit-tree", self.notes, *parent, stdin=message, author=author, committer=GERRIT
        )
        self.source.run_git("update-ref", f"{self.refs}/meta", self.meta)

    def add_vote(self, label, by=ALICE):
        self.add_update(f"Reviewer: {format_ident(by)}", f"Label: {label}", by=by, body=f"Patch Set: {label}")

    def write_comments(self, *comments):
        self.write_note(json.dumps({"comments": comments}))

    def write_note(self, text):
        blob = self.source.run_git("hash-object", "-w", "--stdin", stdin=text)
        # A fan-out directory, as git uses for many notes.
        subtree = self.source.run_git("mktree", stdin=f"100644 blob {blob}\t{self.shas[0][2:]}\n")
        self.notes = self.source.run_git("mktree", stdin=f"040000 tree {subtree}\t{self.shas[0][:2]}\n")
        self.add_update(by=ALICE)

    def merge_change(self):
        self.source.run_git("merge", "--quiet", "--ff-only", self.shas[-1])
        self.add_update("Status: merged", "Label: SUBM=+1", by=ALICE, body="Change has been successfully merged")
