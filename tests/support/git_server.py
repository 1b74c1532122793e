"""Serves a repository over git's smart HTTP protocol on loopback, through `git http-backend`."""

import os
import subprocess
import threading
from contextlib import contextmanager
from email.parser import BytesHeaderParser

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response


@contextmanager
def run_git_server(path):
    """Yield the URL of the repository at `path`."""

    @Request.application
    def run_backend(request):
        body = request.get_data()
        env = {
            "PATH": os.environ["PATH"],
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROJECT_ROOT": str(path.parent),
            "CONTENT_LENGTH": str(len(body)),
        }
        names = "REQUEST_METHOD PATH_INFO QUERY_STRING CONTENT_TYPE HTTP_CONTENT_ENCODING HTTP_GIT_PROTOCOL"
        env |= {name: request.environ.get(name, "") for name in names.split()}
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True, check=True).stdout
        header_bytes, _, content = output.partition(b"\r\n\r\n")
        headers = dict(BytesHeaderParser().parsebytes(header_bytes))
        return Response(content, headers.pop("Status", "200 OK"), headers)

    server = make_server("127.0.0.1", 0, run_backend)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/{path.name}"
    finally:
        server.shutdown()
        thread.join()
