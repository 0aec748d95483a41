"""A loopback server for pushed profiles. It logs each request to requests.jsonl before it answers, and saves a
pprof under its hash.

Its argument is a JSON object. `answers` lists what to do with each request, and the last one repeats. With `down`, it
refuses connections until a line comes on standard input. With `certificate`, it speaks TLS.
"""

import gzip, hashlib, json, ssl, sys, threading, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import otlp

settings = json.loads(sys.argv[1])
answers = settings.get("answers", [{}])
lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers["content-encoding"] == "gzip":
            body = gzip.decompress(body)
        request = {
            "method": self.command,
            "path": url.path,
            "query": dict(parse_qsl(url.query)),
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "hash": hashlib.sha256(body).hexdigest(),
            "time": time.monotonic(),
        }
        if self.headers["content-type"] == "application/x-protobuf":
            request["otlp"] = otlp.decode(body)
        elif body:
            with open(request["hash"], "wb") as file:
                file.write(gzip.decompress(body))
        with lock:
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
            with open("requests.jsonl", "a") as log:
                print(json.dumps(request), file=log)
            print("request", flush=True)
        self.respond(answer)

    do_GET = do_POST

    def respond(self, answer):
        if answer.get("hang"):
            threading.Event().wait()
        if answer.get("close"):
            self.close_connection = True
            return
        body, content_type = answer.get("text", "").encode(), "text/plain"
        if "partial" in answer:
            body, content_type = otlp.partial_success(**answer["partial"]), "application/x-protobuf"
        if "message" in answer:
            body, content_type = otlp.status(answer["message"]), "application/x-protobuf"
        self.send_response(answer.get("status", 200))
        for name, value in {"Content-Type": content_type, "Content-Length": len(body), **answer.get("headers", {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
server.socket.bind(server.server_address)
port = server.socket.getsockname()[1]
if settings.get("down"):
    print(port, flush=True)
    sys.stdin.readline()
server.server_activate()
if "certificate" in settings:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(settings["certificate"] + ".pem", settings["certificate"] + ".key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
