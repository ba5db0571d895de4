import pytest

from tests.support.building import ANTHROPIC, BEDROCK, CHAT
from tokenwire import Reasoning, RequestError, Resource, Text, parse_request


def parsed(*content, role="user", **fields):
    messages = [{"role": role, "content": list(content or [{"text": "Hi"}])}]
    return parse_request("bedrock", {"messages": messages, **fields})


def test_a_cache_point_marks_the_block_before_it():
    request = parsed({"text": "Hi"}, {"cachePoint": {"type": "default", "ttl": "1h"}})
    assert request.messages[0].parts == (Text("Hi", cache="long"),)


def test_redacted_reasoning_keeps_its_blob():
    request = parsed({"reasoningContent": {"redactedContent": "blob"}}, role="assistant")
    assert request.messages[0].blocks == (Reasoning("", "blob", redacted=True),)


def test_a_failed_result_may_hold_json_and_a_document():
    document = {"document": {"format": "pdf", "name": "a", "source": {"bytes": "AAAA"}}}
    result = {"toolUseId": "a", "status": "error", "content": [{"json": {"c": 9}}, document]}
    (turn,) = parsed({"toolResult": result}).messages
    assert turn.is_error
    assert turn.parts == (
        Text('{"c":9}'),
        Resource(data="AAAA", media_type="application/pdf", name="a"),
    )


@pytest.mark.parametrize(
    ("fields", "thinking"),
    [
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, 2000),
        ({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}, "max"),
        ({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "low"}}, "low"),
        ({"reasoning_effort": "high"}, "high"),
    ],
)
def test_each_familys_thinking_is_read(fields, thinking):
    request = parsed(additionalModelRequestFields=fields)
    assert (request.thinking, request.extra) == (thinking, None)


def test_betas_in_the_body_reach_anthropic_as_a_header():
    request = parsed(additionalModelRequestFields={"anthropic_beta": ["one"]})
    assert ANTHROPIC.provider().build(request).headers["anthropic-beta"] == "one"


def test_a_guardrail_is_kept_or_refused():
    guarded = [{"guardContent": {"text": {"text": "Be kind"}}}]
    request = parsed(system=guarded, guardrailConfig={"guardrailIdentifier": "g"})
    assert BEDROCK.send(request)["system"] == guarded
    with pytest.raises(RequestError, match="guardrailConfig"):
        CHAT.send(request, unsupported="drop")


def test_a_fault_is_named_by_its_place():
    with pytest.raises(
        RequestError, match=r"body.messages\[0\].content\[0\] must have exactly one"
    ):
        parsed({})


def test_a_stray_cache_control_block_breaks_no_build():
    body = BEDROCK.send(parsed({"text": "Hi"}, {"cache_control": "yes"}))
    assert body["messages"][0]["content"][0] == {"text": "Hi"}
