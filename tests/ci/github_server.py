"""A stand-in for GitHub's REST API, written from its documentation, under Enterprise's path."""

import hashlib
import io
import json
import re
import zipfile
from urllib.parse import urlencode

TOKEN = "token-that-must-stay-secret"
REPOSITORY = "team/project"
ROOT = f"/api/v3/repos/{REPOSITORY}"
INPUTS = {"selector", "suites", "push", "compare", "export", "request"}
PAGE = 2


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def error(status, message, **headers):
    return status, {k.replace("_", "-"): v for k, v in headers.items()}, {"message": message}


class FakeGitHub:
    def __init__(self, serve):
        self.url = serve(self._answer)
        self.storage_url = serve(self._store)
        self.requests, self.storage_requests, self.dispatches, self.runs = [], [], [], []
        # "details" (200), "empty" (204), "refuses" the flag, or "drops" the connection.
        self.reply = "details"
        # Each is given once, in place of the answer to the first path that ends as it says.
        self.faults = []
        self.next_run = {"conclusion": "success", "archive": zipped({"report.json": "{}"})}
        self.links_to = self.url
        self.inputs = INPUTS

    def add_run(self, **fields):
        number = 100 + len(self.runs)
        defaults = {
            "id": number, "display_title": "hvd-ci", "event": "schedule", "head_branch": "main",
            "conclusion": "success", "html_url": f"https://example.com/runs/{number}",
            "archive": None, "expired": False, "polls_left": 0,
        }  # fmt: skip
        self.runs.insert(0, defaults | fields)
        return number

    def _run(self, number):
        return next((run for run in self.runs if run["id"] == int(number)), None)

    def _answer(self, request):
        self.requests.append(request)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return error(401, f"Bad credentials: {request.headers['Authorization']}")
        for fault in self.faults:
            if request.path.endswith(fault[0]):
                self.faults.remove(fault)
                return fault[1]
        status, headers, body = self._route(request) or (None, {}, None)
        if request.method == "GET" and status == 200:
            headers["ETag"] = f'"{hashlib.sha256(json.dumps(body).encode()).hexdigest()}"'
            if request.headers["If-None-Match"] == headers["ETag"]:
                return 304, headers, b""
        return status and (status, headers, body)

    def _route(self, request):
        path = request.path.removeprefix(ROOT)
        if path == "":
            return 200, {}, {"default_branch": "trunk"}
        if path == "/actions/workflows/hvd-ci.yml/dispatches":
            return self._dispatch(json.loads(request.body))
        if path == "/actions/workflows/hvd-ci.yml/runs":
            wanted = {"event": "event", "branch": "head_branch", "status": "status"}.items()
            runs = [
                run
                for run in map(_public, self.runs)
                if all(request.query.get(key, run[field]) == run[field] for key, field in wanted)
            ]
            return self._page(request, "workflow_runs", runs)
        found = re.fullmatch(r"/actions/(?:runs|artifacts)/(\d+)(?:/(jobs|artifacts|zip))?", path)
        if not found or not (run := self._run(found[1])):
            return error(404, "Not Found")
        match found[2]:
            case "jobs":
                return self._page(request, "jobs", _jobs(run))
            case "artifacts":
                return self._page(request, "artifacts", _artifacts(run))
            case "zip":
                return 302, {"Location": f"{self.storage_url}/{run['id']}?signature=x"}, b""
        run["polls_left"] = max(0, run["polls_left"] - 1)
        return 200, {}, _public(run)

    def _dispatch(self, body):
        if self.reply == "refuses" and "return_run_details" in body:
            return error(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.')
        if body["ref"] == "unpushed":
            return error(422, "No ref found for: unpushed")
        if unknown := sorted(set(body["inputs"]) - self.inputs):
            return error(422, f"Unexpected inputs provided: {json.dumps(unknown)}")
        self.dispatches.append(body)
        title = "hvd-ci {selector} [{request}]".format(**body["inputs"])
        fields = {"event": "workflow_dispatch", "display_title": title, "polls_left": 4}
        number = self.add_run(**fields | self.next_run)
        # Colleagues start the same thing a moment later, and push ours off the first page.
        for _ in range(PAGE + 1):
            self.add_run(event="workflow_dispatch", display_title="hvd-ci smoke [other]")
        if self.reply == "details" and body.get("return_run_details"):
            return 200, {}, {"workflow_run_id": number}
        return None if self.reply == "drops" else (204, {}, b"")

    def _page(self, request, key, items):
        page = int(request.query.get("page", 1))
        following = f"{self.links_to}{request.path}?{urlencode(request.query | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(items) > page * PAGE else {}
        return 200, headers, {"total_count": len(items), key: items[(page - 1) * PAGE :][:PAGE]}

    def _store(self, request):
        self.storage_requests.append(request)
        run = self._run(request.path.strip("/"))
        if run.pop("breaks_off", False):
            return 200, {"Content-Length": len(run["archive"])}, run["archive"][:10]
        return 200, {}, run["archive"]


def _state(run, conclusion):
    if run["polls_left"]:
        return {"status": "in_progress", "conclusion": None}
    return {"status": "completed", "conclusion": conclusion}


def _public(run):
    keys = ("id", "display_title", "event", "head_branch", "html_url")
    return {key: run[key] for key in keys} | _state(run, run["conclusion"])


def _jobs(run):
    names = ["plan", "build smoke", "test \x1b[2Jsmoke", "report"]
    return [
        {"id": number, "name": name, "html_url": f"https://example.com/jobs/{number}"}
        | _state(run, run["conclusion"] if name == "report" else "success")
        for number, name in enumerate(names)
    ]


def _artifacts(run):
    if run["archive"] is None:
        return []
    digest = run.get("digest", f"sha256:{hashlib.sha256(run['archive']).hexdigest()}")
    return [{"id": run["id"], "name": "report", "expired": run["expired"], "digest": digest}]
