"""A stand-in for a Confluent schema registry, on loopback."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class StandInRegistry:
    """Holds schemas as they were registered. Set `failure` to a (status, body) to always give."""

    def __init__(self, authorization=None, tls=None):
        self.schemas = []
        self.requests = []
        self.failure = None
        self._authorization = authorization
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, answer = registry._answer(self)
                body = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, schema, schema_type="AVRO", subject="events-value", **known):
        """Returns the prefix that names the schema."""
        entry = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "subject": subject}
        entry["version"] = 1 + sum(other["subject"] == subject for other in self.schemas)
        self.schemas.append(entry | {"schema": schema, "schemaType": schema_type} | known)
        return b"\0" + self.schemas[-1]["id"].to_bytes(4)

    def _answer(self, request):
        self.requests.append(request.path)
        if self.failure:
            return self.failure
        if request.headers["Authorization"] != self._authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        steps = [unquote(step) for step in urlsplit(request.path).path.split("/")[1:]]
        match request.command, steps:
            case "GET", ["schemas", "ids" | "guids" as kind, name]:
                wanted = {kind[:-1]: name}
            case "GET", ["subjects", subject, "versions", version]:
                wanted = {"subject": subject, "version": version}
            case "POST", ["subjects", subject, *registering]:
                body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
                wanted = {"subject": subject, "schema": body["schema"]}
                if registering and not self._find(wanted):
                    kind, references = body.get("schemaType", "AVRO"), body.get("references")
                    self.add(body["schema"], kind, subject, references=references or [])
            case _:
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        found = self._find(wanted)
        return (200, found) if found else (404, {"error_code": 40403, "message": "Not found"})

    def _find(self, wanted):
        for entry in self.schemas:
            if all(str(entry[key]) == value for key, value in wanted.items()):
                return entry
        return None
