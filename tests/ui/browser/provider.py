"""An OpenID Connect provider on loopback, which logs in whoever the browser's X-Test-User header names."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey


@contextmanager
def provider():
    key, claims = RSAKey.generate_key(2048, auto_kid=True), {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = dict(parse_qsl(urlsplit(self.path).query))
            if self.path.startswith("/authorize"):
                user, now = self.headers["X-Test-User"], int(time.time())
                claims.update(
                    iss=issuer, sub=user, aud=asked["client_id"], nonce=asked["nonce"], iat=now, exp=now + 600
                )
                self.send_response(302)
                self.send_header(
                    "Location", f"{asked['redirect_uri']}?{urlencode({'code': 'any', 'state': asked['state']})}"
                )
                self.end_headers()
            elif self.path == "/keys":
                self.reply(KeySet([key]).as_dict(private=False))
            else:
                places = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
                self.reply({"issuer": issuer} | {name: issuer + path for name, path in places.items()})

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            token = jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)
            self.reply({"access_token": "any", "token_type": "Bearer", "id_token": token})

        def reply(self, content):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield issuer
        finally:
            server.shutdown()
