"""`tokenwire check` finds the known faults of real Ollama and llama-server. See README.md here."""

import os

import pytest

from tests.live.servers import CONTEXT_TOKENS, Server
from tests.support.cli import run

pytestmark = pytest.mark.skipif(not os.environ.get("TOKENWIRE_LIVE"), reason="set TOKENWIRE_LIVE=1")

COMPLETED = 'cut the reply at 16 tokens, but it says "completed"'
OLLAMA_V1 = ["words were cut to", "the request forbade calls"]
LLAMA = ["a model that does not exist"]
KNOWN = {
    ("ollama", "ollama"): [],
    ("ollama", "openai-chat"): OLLAMA_V1,
    ("ollama", "openai-responses"): [*OLLAMA_V1, COMPLETED, "encrypted_content"],
    ("ollama", "anthropic"): [*OLLAMA_V1, "the count that message_start gave", "a signature"],
    ("llamacpp", "openai-chat"): [*LLAMA, "error.code"],
    ("llamacpp", "openai-responses"): [*LLAMA, COMPLETED, "output_index", "sequence_number"],
    ("llamacpp", "anthropic"): [*LLAMA, "content_block_stop", "content_block.input", "error.type"],
}


@pytest.fixture(scope="module")
def servers():
    found = {"ollama": Server("ollama"), "llamacpp": Server("llama-agent")}
    yield found
    for server in found.values():
        server.stop()


@pytest.mark.parametrize(("vendor", "dialect"), KNOWN)
def test_known_faults_are_found(servers, vendor, dialect):
    servers[vendor].start()
    target = (f"{vendor}/smollm2-agent", "--base-url", servers[vendor].url, "--dialect", dialect)
    sizes = ("--max-tokens", 80, "--long-prompt", 2 * CONTEXT_TOKENS)
    result = run("check", *target, *sizes, "--json")
    checks = result.lines[0]["checks"]
    said = "\n".join(f"{f['field']}: {f['text']}" for check in checks for f in check["departures"])
    known = KNOWN[vendor, dialect]
    assert [words for words in known if words not in said] == []
    assert result.status == bool(known), said
    assert [check["outcome"] for check in checks[:3]] == ["pass"] * 3
