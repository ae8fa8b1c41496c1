"""Three eksroll hooks in one small server. docs/hooks.md says how to use each.

It reads the variables ADDRESS, PORT, TOKEN, ELASTICSEARCH_URL and ALERTMANAGER_URL.
"""

import hmac
import json
import os
import urllib.request
from datetime import datetime, timedelta, timezone
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

Event = dict[str, str]
Json = Any

# Elastic's operator gives each Elasticsearch node this attribute.
HOST = "k8s_node_name"
EXCLUDED = f"cluster.routing.allocation.exclude.{HOST}"
# A silence ends by itself too, since a run that is killed calls no hook.
LONGEST_SILENCE = timedelta(hours=6)

approved: set[str] = set()


def ask(server: str, path: str, method: str = "GET", body: object = None) -> Json:
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(os.environ[server] + path, data, headers, method=method)
    with urllib.request.urlopen(request, timeout=5) as response:
        return json.loads(response.read() or "null")


def elasticsearch(path: str, method: str = "GET", body: object = None) -> Json:
    return ask("ELASTICSEARCH_URL", path, method, body)


def alertmanager(path: str, method: str = "GET", body: object = None) -> Json:
    return ask("ALERTMANAGER_URL", "/api/v2" + path, method, body)


def shards(event: Event) -> bool:
    """Moves the shards off a node before its pods go, and waits for green after."""
    node, when = event.get("node", ""), event["when"]
    settings = elasticsearch("/_cluster/settings?flat_settings=true")["persistent"]
    excluded = set(settings.get(EXCLUDED, "").split(",")) - {""}
    wanted = {"beforeNode": excluded | {node}, "afterNode": excluded - {node}}.get(when, set())
    if wanted != excluded:
        hosts = ",".join(sorted(wanted)) or None
        elasticsearch("/_cluster/settings", "PUT", {"persistent": {EXCLUDED: hosts}})

    if when == "beforeNode":
        attributes = elasticsearch("/_cat/nodeattrs?format=json")
        here = {row["node"] for row in attributes if (row["attr"], row["value"]) == (HOST, node)}
        allocation = elasticsearch("/_cat/allocation?format=json")
        return all(int(row["shards"]) == 0 for row in allocation if row["node"] in here)
    return when == "afterRoll" or elasticsearch("/_cluster/health")["status"] == "green"


def silence(event: Event) -> bool:
    """Silences a cluster's warnings from beforeRoll to afterRoll."""
    comment = f"{event['stack']} is replacing {event['oldGroup']}"
    ours = [s for s in alertmanager("/silences") if s["comment"] == comment]
    active = [s for s in ours if s["status"]["state"] != "expired"]
    if event["when"] == "afterRoll":
        for each in active:
            alertmanager("/silence/" + each["id"], "DELETE")
    elif not active:
        now = datetime.now(timezone.utc)
        labels = {"cluster": event["cluster"], "severity": "warning"}
        new = {
            "matchers": [{"name": k, "value": v, "isRegex": False} for k, v in labels.items()],
            "startsAt": now.isoformat(),
            "endsAt": (now + LONGEST_SILENCE).isoformat(),
            "createdBy": "eksroll",
            "comment": comment,
        }
        alertmanager("/silences", "POST", new)
    return True


def approval(event: Event) -> bool:
    """Holds each node until a person has approved it. The way back needs nobody."""
    return event["direction"] == "back" or event["node"] in approved


def approve(event: Event) -> bool:
    """Is for that person to call."""
    approved.add(event["node"])
    return True


HOOKS = {"/shards": shards, "/silence": silence, "/approval": approval, "/approve": approve}


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        self.send_response(self.status())
        self.send_header("Retry-After", "2")
        self.end_headers()

    def status(self) -> HTTPStatus:
        token = self.headers.get("X-Token", "").encode()
        if not hmac.compare_digest(token, os.environ["TOKEN"].encode()):
            return HTTPStatus.UNAUTHORIZED
        if self.path not in HOOKS:
            return HTTPStatus.NOT_FOUND
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            return HTTPStatus.OK if HOOKS[self.path](event) else HTTPStatus.ACCEPTED
        except OSError as error:  # the server that it asks may be moving too
            self.log_error("%s", error)
            return HTTPStatus.SERVICE_UNAVAILABLE


if __name__ == "__main__":
    address = (os.environ.get("ADDRESS", ""), int(os.environ["PORT"]))
    HTTPServer(address, Handler).serve_forever()
