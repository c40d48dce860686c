"""A blocking client for the HTTP API. It uses no proxy and follows no redirect."""

import http.client
import json
import ssl
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from smr_edge.api.endpoint import find_endpoint
from smr_edge.api.tokens import read_token, token_path
from smr_edge.config.api import is_loopback
from smr_edge.core.decision import Action, Mode, Reply, ScheduleRow
from smr_edge.core.errors import InputError, OperationError


class Client:
    """Talks to one controller. Errors are raised as InputError or OperationError."""

    def __init__(self, url: str, token: str | None = None, ca_file: Path | None = None) -> None:
        self.url, self.token = url.rstrip("/"), token
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
        except ValueError as error:
            raise InputError(f"{url}: {error}") from None
        if parts.scheme not in ("http", "https") or not self._host:
            raise InputError(f"{url}: expected http://HOST:PORT or https://HOST:PORT")
        if parts.scheme == "http" and not is_loopback(self._host):
            raise InputError(f"{url}: beyond loopback a controller speaks https only")
        self._prefix = parts.path.rstrip("/")
        self._tls = trusting(ca_file) if parts.scheme == "https" else None

    @classmethod
    def local(cls, state_dir: Path, token: str | None = None) -> Self:
        """The controller that runs on `state_dir`. OperationError if there is none, or none yet."""
        url, certificate, _ = find_endpoint(state_dir)
        client = cls(url, token or standing_token(state_dir), Path(certificate) if certificate else None)
        if client._tls:
            client._tls.check_hostname = False  # only the controller's own certificate file is trusted
        return client

    def status(self) -> dict[str, Any]:
        return self.call("GET", "/api/status")

    def request(
        self, action: Action, subject: str = "", mode: Mode | None = None, duration_s: float = 0.0
    ) -> Reply:
        """Send an operator's request. A refusal is returned as a reply, and not raised."""
        body = {"action": action, "subject": subject, "mode": mode, "duration_s": duration_s}
        answer = self.call("POST", "/api/requests", body)
        return Reply(answer["accepted"], answer["message"])

    def replace_schedule(self, rows: Sequence[ScheduleRow], from_now: bool = False) -> Reply:
        """Replace the dated schedule. With `from_now`, it is shifted so that its first row is due at once."""
        body = {"rows": [row._asdict() for row in rows], "from_now": from_now}
        answer = self.call("POST", "/api/schedule", body)
        return Reply(answer["accepted"], answer["message"])

    def sign_in_link(self) -> str:
        """The console's address with a ticket that signs one page in, as this client."""
        return f"{self.url}/#ticket={self.call('POST', '/api/tickets', {})['ticket']}"

    def call(self, method: str, path: str, body: object = None, timeout_s: float = 30.0) -> Any:
        """Make one HTTP request, and return its JSON answer.

        Bytes are sent as a tar file, the rest as JSON.
        """
        headers = {"Content-Type": "application/x-tar" if isinstance(body, bytes) else "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=timeout_s, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, self._port, timeout=timeout_s)
        )
        try:
            with closing(connection):
                content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
                connection.request(method, self._prefix + path, content, headers)
                response = connection.getresponse()
                answer = json.loads(response.read())
        except ssl.SSLCertVerificationError as error:
            cause = f"{error.verify_message}; check the host's name, and --ca-file for a private certificate"
            raise OperationError(f"{self.url}: its certificate is not trusted: {cause}") from None
        except (OSError, http.client.HTTPException) as error:
            raise OperationError(f"{self.url}: no answer from a controller: {error}") from None
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise OperationError(f"{self.url}: what answers there is not a controller")
        if "error" in answer:
            raise (InputError if response.status == 400 else OperationError)(answer["error"])
        return answer


def standing_token(state_dir: Path) -> str | None:
    """The strongest of the state folder's own two tokens that this user may read."""
    for path in (token_path(state_dir, "operator"), token_path(state_dir, "viewer")):
        try:
            return read_token(path)
        except (OSError, InputError):
            continue
    return None


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """A client's TLS context that trusts the certificates in `ca_file`, or else the system's."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{ca_file}: not a readable PEM certificate: {error.strerror}") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
