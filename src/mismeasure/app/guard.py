"""What stands between the network and the page. The data may be patients'."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD = 500_000_000
POLICY = (
    # Shiny compiles the conditions of its panels with Function(), and sets styles inline.
    "default-src 'self'; script-src 'self' 'unsafe-eval' {scripts}; style-src 'self' 'unsafe-inline'; img-src 'self' "
    "data:; connect-src 'self' ws://{host}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
HEADERS = {"referrer-policy": "same-origin", "x-content-type-options": "nosniff", "cache-control": "no-store"}


def inline_scripts(html: str) -> str:
    """Those of a page, as a content security policy names them. No other inline script can then run."""
    digests = (
        hashlib.sha256(script.encode()).digest() for script in re.findall("<script>(.*?)</script>", html, re.DOTALL)
    )
    return " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)


@dataclass(frozen=True, slots=True)
class Guard:
    """Lets through only requests to this machine's own address, from the page itself, whose path starts with the token.

    The token is no cookie, since a browser would send that to every other port of the machine too.
    """

    app: ASGIApp
    token: str
    port: int
    scripts: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        if refusal := self._refusal(scope, headers):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            return await refusal(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                MutableHeaders(scope=message).update(
                    HEADERS | {"content-security-policy": POLICY.format(host=headers["host"], scripts=self.scripts)}
                )
            await send(message)

        return await self.app({**scope, "root_path": f"/{self.token}"}, receive, send_guarded)

    def _refusal(self, scope: Scope, headers: Headers) -> PlainTextResponse | None:
        host, (token, slash, _) = headers.get("host"), scope["path"][1:].partition("/")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return PlainTextResponse("This page answers only at the address that `mismeasure app` printed.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This page takes no requests from other pages.", 403)
        if token == "favicon.ico":
            return PlainTextResponse("", 204)
        if not (slash and secrets.compare_digest(token.encode(), self.token.encode())):
            return PlainTextResponse("Open the whole address that `mismeasure app` printed, with its last slash.", 403)
        size = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not size.isdigit() or int(size) > MAX_UPLOAD:
            return PlainTextResponse(f"An upload may hold at most {MAX_UPLOAD // 10**6} MB.", 413)
        return None
