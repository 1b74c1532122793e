"""The requests and commands that routes.py times. Its sampler fills in each `{name}`, anew for each request."""

_CHANGE = "/changes/{change}"
_REVISION = f"{_CHANGE}/revisions/current"
_SHARED_SUBRESOURCES = (
    "comments",
    "drafts",
    "robotcomments",
    "reviewers",
    "reviewers/{reviewer}",
    "reviewers/{reviewer}/votes",
)

_BROWSING = """
/ /?format=JSON /{repo}/ /{repo}/+refs /{repo}/+refs?format=JSON /{repo}/+refs?format=TEXT
/{repo}/+/{sha} /{repo}/+/{sha}?format=JSON /{repo}/+/{sha}^! /{repo}/+/{sha}/ /{repo}/+/{sha}/{path}
/{repo}/+show/{sha}/{path} /{repo}/+raw/{sha}/{path} /{repo}/+blame/{sha}/{path} /{repo}/+diff/{parent}..{sha}
/{repo}/+log/{sha} /{repo}/+log/{sha}?pretty=fuller /{repo}/+log/{sha}?format=JSON /{repo}/+log/{sha}/{path}
/{repo}/+find/{sha}/?q={word} /{repo}/+grep/{sha}/?s={word} /{repo}/+archive/{sha}/{directory}.tar.gz
/{repo}/+patch/{sha} /-/search?q={word} /-/search?q=dco:fail /-/search?q=tests:none /-/feed?q={word}
/-/suggest?q=author:a&repo={repo} /-/suggest?q=path:src/&repo={repo} /-/search?q={sha}
/-/search?q=file:{name} /-/search?q=dir:{directory} /-/search?q=path:{directory} /-/search?q=path:^.*{name}
/api/v1/repos /api/v1/commits?repo={repo}&q=author:{person} /api/v1/commits/{sha}?repo={repo}
"""
_REPORTS = """
/{repo}/+audit /{repo}/+audit?range={recent} /{repo}/+audit?range={near}..{recent} /{repo}/+waivers
/fork/+waivers/1/withdraw /{repo}/+waive?target={sha} /{repo}/+snapshots /{repo}/+snapshots?fork=fork&tag=snapshot
/{repo}/+compare /{repo}/+compare?head={sha} /{repo}/+compare?base={near}&head={recent}
/{repo}/+people /{repo}/+people?sort=reviewed&name=an /{repo}/+person?id={person} /{repo}/+person?id={busy}
/{repo}/+mailmap /{repo}/+tickets /{repo}/+tickets?state=resolved /{repo}/+tickets?state=partial
/{repo}/+tickets?q=range:{near}..{recent} /{repo}/+ticket/{ticket}
/api/v1/overview?repo={repo} /api/v1/audit?repo={repo}&range={recent} /api/v1/waivers?repo={repo}
/api/v1/audit?repo={repo}&range={near}..{recent}&format=html&export=true /api/v1/snapshots?repo={repo}
/api/v1/snapshot-candidates?repo={repo}&fork=fork&tag=snapshot /api/v1/compare?repo={repo}&base={near}&head={recent}
/api/v1/compare/missing?repo={repo}&base=HEAD&head={sha} /api/v1/people?repo={repo}
/api/v1/people/{busy}?repo={repo} /api/v1/mailmap?repo={repo} /api/v1/tickets?repo={repo}
/api/v1/tickets/{ticket}?repo={repo} /api/v1/triage?repo={repo}
/{repo}/+releases /{repo}/+releases?q={sha} /{repo}/+notes?range={near}..{recent} /api/v1/releases?repo={repo}
/api/v1/notes?repo={repo}&range={near}..{recent}&format=markdown
"""
_TEST_RESULTS = """
/{repo}/+run/{run} /{repo}/+run/{run}?q=layer7+nhwc /{repo}/+run/{run}/comparison /{repo}/+test?q=layer7
/{repo}/+test/{test} /{repo}/+tests /{repo}/+tests/{recent} /{repo}/+badge/dco.svg /{repo}/+badge/tests.svg
/api/v1/runs?repo={repo} /api/v1/runs/{run} /api/v1/runs/{run}/results /api/v1/runs/{run}/comparison
/api/v1/tests?repo={repo}&q=layer7 /api/v1/tests/{test}?repo={repo} /api/v1/branch-health?repo={repo}
"""
_REVIEWS = """
/q/ /q/status:merged /q/status:open /q/owner:{person} /q/reviewer:{busy} /q/{word} /{repo}/+changes
/-/change-search?q={word} /dashboard/self /dashboard/ /open /all /p/{repo} /c/{repo}/+/{change} /{change}/
/{change}/1 /{repo}/+review/{sha} /r/{sha} /admin/repos/{repo}
/api/v1/changes?repo={repo} /api/v1/changes?q=reviewer:{person} /api/v1/changes/{change}?repo={repo}
"""
_GERRIT = f"""
/changes /changes/?q=status:merged&n=100&o=LABELS&o=CURRENT_REVISION /a/changes /a/changes/ /a/accounts/self
{_CHANGE} {_CHANGE}/detail {_CHANGE}/topic {_CHANGE}/hashtags {_CHANGE}/in {_CHANGE}/messages
{" ".join(f"{owner}/{part}" for owner in (_CHANGE, _REVISION) for part in _SHARED_SUBRESOURCES)}
{_REVISION}/commit {_REVISION}/description {_REVISION}/review {_REVISION}/files {_REVISION}/patch
{_REVISION}/files/{{file}}/content {_REVISION}/files/{{file}}/diff
/projects/ /projects/{{project}} /projects/{{project}}/branches /projects/fork/branches/main
/projects/{{project}}/tags /projects/fork/tags/snapshot /projects/{{project}}/commits/{{sha}}
/projects/{{project}}/commits/{{sha}}/in /projects/{{project}}/commits/{{sha}}/files
/accounts/?q={{person}} /accounts/{{person}} /accounts/{{person}}/detail /config/server/version /config/server/info
"""
_SITE = """
/api/v1/ /api/v1/docs /api/v1/openapi.json /robots.txt /-/health /-/sign-in /-/settings {stylesheet}
/-/metrics /-/unsubscribe?token=none
"""
# Without a release or a pull request, these parameters are None or 0, and the 404 response is timed.
OPTIONAL_PARAMETERS = ("release", "pull", "merged")
_OPTIONAL = """
/{repo}/+release/{release} /api/v1/releases/{release}?repo={repo}
/api/v1/release-lookup?repo={repo}&q={sha}&release={release} /{repo}/+merged-diff/{merged}
/{repo}/+pull/{pull}/ /{repo}/+pull/{pull}/1 /api/v1/pulls/{pull}?repo={repo}
"""
PAGES = f"{_BROWSING}{_REPORTS}{_TEST_RESULTS}{_REVIEWS}{_GERRIT}{_SITE}{_OPTIONAL}".split()

# A plain clone has no message or comment, so only the 404 response is timed.
NOT_FOUND_PAGES = [
    "/{repo}/+change/pull:0/",
    "/{repo}/+change/pull:0/1",
    f"{_CHANGE}/messages/none",
    f"{_REVISION}/comments/none",
]

# Run in order, as some undo others. Reindex, unpin and remove use the small fork: index.py times indexing.
COMMANDS = """
--help
add {source} --name={repo}
sync {repo}
repo list
repo set fork --rename=fork
repo webhook {repo}
repo names {scratch}/names.csv --repo={repo}
query author:{person} --repo={repo}
query dco:fail --format=json
check {near}..{recent} --repo={source}
notes {near}..{recent} --repo={repo}
audit {near}..{recent} --repo={repo}
audit HEAD --repo={repo} --format=html
waiver add {near}..{recent} --repo={repo} --reason=Invented
waiver list --repo={repo}
waiver withdraw 2 --repo={repo}
snapshot list --repo={repo}
snapshot suggest snapshot --repo={repo} --fork=fork
snapshot map snapshot {near} --repo={repo} --fork=fork
compare HEAD HEAD --repo={repo} --head-repo=fork
snapshot unmap snapshot --repo={repo}
upload {results} --url={url} --repo={repo} --commit={recent}
user add other --email=other@example.org --role=bot
user set other --role=member
user list
token create other
token list
token revoke 2
subscription add commit --to={webhook_url}
subscription list
subscription test 1
subscription remove 1
mail set {mail_url}
mail test person@example.org
mail unset
sync fork
repo unpin {unreachable} --repo=fork
repo reindex fork
repo remove fork --purge
backup {scratch}/backup
restore {scratch}/backup --data={scratch}/restored
worker --help
serve --help
""".strip().splitlines()
