import base64

import pytest

from tokenwire import JSONOutput, RequestError, Text, parse_request


def test_results_pair_by_name_or_else_by_order():
    calls = [{"role": "assistant", "tool_calls": [{"function": {"name": name}}]} for name in "fgh"]
    results = [{"role": "tool", "content": "1", "tool_name": name} for name in ("g", None, None)]
    reply, *answers = parse_request("ollama", {"messages": calls + results}).messages
    names = {call.id: call.name for call in reply.tool_calls}
    assert [names[answer.call_id] for answer in answers] == ["g", "f", "h"]


@pytest.mark.parametrize(
    ("start", "media_type"),
    [
        (b"\x89PNG\r\n\x1a\n", "image/png"),
        (b"\xff\xd8\xff", "image/jpeg"),
        (b"GIF89a", "image/gif"),
        (b"RIFF\xff\x01\x02\x03WEBP", "image/webp"),
        (b"RIFF\xff\x01\x02\x03WAVE", "audio/wav"),
        (b"other", None),
    ],
)
def test_media_is_told_by_its_first_bytes(start, media_type):
    message = {"role": "user", "images": [base64.b64encode(start + b"more").decode()]}
    (turn,) = parse_request("ollama", {"messages": [message]}).messages
    assert turn.parts[1].media_type == media_type


def test_generate_is_a_chat_of_one_turn():
    body = {"prompt": "Hi", "system": "Be brief", "raw": False, "format": "json", "think": "low"}
    request = parse_request("ollama", body | {"options": {"num_predict": -1}})
    assert (request.system, request.messages[0].parts) == ("Be brief", (Text("Hi"),))
    assert (request.output, request.thinking) == (JSONOutput(), "low")
    assert request.max_tokens is request.extra is None


@pytest.mark.parametrize("field", [{"raw": True}, {"suffix": "end"}, {"context": [1]}])
def test_what_a_chat_cannot_say_is_refused(field):
    with pytest.raises(RequestError, match=f"body.{min(field)} has no meaning in a chat"):
        parse_request("ollama", {"prompt": "Hi", **field})
