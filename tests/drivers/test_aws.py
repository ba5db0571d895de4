import hashlib
import hmac
import re

import botocore.session
import pytest
from botocore.credentials import Credentials
from botocore.exceptions import CredentialRetrievalError

from tests.support.building import URL
from tokenwire import Call, Request, RequestError, provider, user
from tokenwire.drivers.aws import SigV4

SECRET, TOKEN = "dummy-secret", "dummy-session-token"
CREDENTIALS = Credentials("AKIDDUMMY", SECRET, TOKEN)


def build(credentials=CREDENTIALS, **options):
    made = provider("bedrock/a.b:0", signer=SigV4("eu-west-1", credentials), **options)
    return made.build(Request(messages=[user("Hi")]))


def test_the_signature_is_the_one_that_aws_would_compute():
    http = build(base_url=URL, env={})
    scope, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=AKIDDUMMY/(\d{8}/eu-west-1/bedrock/aws4_request), "
        r"SignedHeaders=(\S+), Signature=(\w+)",
        http.headers["authorization"],
    ).groups()
    assert {"host", "x-amz-date", "x-amz-security-token"} <= set(names.split(";"))
    headers = {**http.headers, "host": URL.removeprefix("http://")}
    lines = "".join(f"{name}:{headers[name]}\n" for name in names.split(";"))
    path = "/model/a.b%253A0/converse-stream"  # escaped once more for signing
    canonical = "\n".join(["POST", path, "", lines, names, hashlib.sha256(http.body).hexdigest()])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, digest])
    key = f"AWS4{SECRET}".encode()
    for step in (*scope.split("/"), text):
        key = hmac.digest(key, step.encode(), "sha256")
    assert signature == key.hex()


def test_a_signer_is_used_in_place_of_a_key_from_the_environment():
    env = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": URL, "AWS_BEARER_TOKEN_BEDROCK": "dummy-bearer"}
    assert "dummy-bearer" not in "".join(build(env=env).headers.values())


def test_credentials_stay_out_of_sight():
    http = build(base_url=URL, env={})
    shown = f"{http!r} {SigV4('eu-west-1', CREDENTIALS)!r}"
    assert not any(secret in shown for secret in ("AKIDDUMMY", SECRET, TOKEN))
    assert TOKEN in http.secrets()


class Expired:
    def get_frozen_credentials(self):
        raise CredentialRetrievalError(provider="sso", error_msg="expired")


def test_a_call_fails_over_from_credentials_that_cannot_be_refreshed():
    first = provider("bedrock/m", base_url=URL, signer=SigV4("eu-west-1", Expired()), env={})
    backup = provider("ollama/m", base_url=URL, env={})
    call = Call(first, Request(messages=[user("Hi")]), fallbacks=[backup])
    assert call.next_action(0).request.url == f"{URL}/api/chat"
    assert [event.provider for event in call.response(200, {}, 0)] == ["ollama"]


def test_credentials_that_cannot_be_refreshed_are_a_request_error():
    with pytest.raises(RequestError, match=r"could not refresh .* expired"):
        build(Expired(), base_url=URL, env={})


def test_having_no_credentials_is_a_request_error(monkeypatch):
    monkeypatch.setattr(botocore.session.Session, "get_credentials", lambda self: None)
    with pytest.raises(RequestError, match="no AWS credentials"):
        SigV4("eu-west-1")
