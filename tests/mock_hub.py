"""A stand-in for the model hub. As the real one does, it names the commit as it redirects."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

COMMIT = "ab" * 20


class Hub(HTTPServer):
    """Serves `content` as every file, promises `n_lost` bytes more, and notes what is `asked`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.content, self.n_lost, self.commit, self.status = b"weights", 0, COMMIT, 200
        self.asked, self.headers, self.naming = [], [], {"GET", "HEAD"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.asked.append(self.path)
        hub.headers.append(dict(self.headers))
        if self.path == "/content":
            self.send_response(hub.status)
            self.send_header("Content-Length", len(hub.content) + hub.n_lost)
            self.end_headers()
            self.wfile.write(hub.content)
        else:
            self.send_response(302)
            self.send_header("Location", "/content")
            if self.command in hub.naming:
                self.send_header("X-Repo-Commit", hub.commit)
            self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
