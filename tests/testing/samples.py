from tokenwire import Message, Reasoning, StopReason, Text, ToolCall, Usage, decode

DIALECTS = ["openai-chat", "anthropic", "ollama", "openai-responses", "gemini", "bedrock"]
RICH = Message(
    blocks=(
        Reasoning("Two things to do."),
        Text("Voilà \U0001f600, one moment."),
        ToolCall("call_1", "weather", {"city": "Zürich"}),
        ToolCall("call_2", "now", {}),
    ),
    stop_reason=StopReason.TOOL_CALLS,
    usage=Usage(11, 7),
)


def decoded(dialect, chunks, **head):
    return list(decode(dialect, chunks, **head))[-1].message


def calls_of(message):
    return [(call.id, call.name, call.arguments) for call in message.tool_calls]
