"""Requests in the shapes that coding agents send, on the second turn of a tool loop."""

OBJECT = {"type": "object", "properties": {"path": {"type": "string"}}}
BILLING = "x-anthropic-billing-header: cc_version=2.1; cch=0f3a9;"
PATCH = {
    "type": "custom",
    "name": "apply_patch",
    "description": "Edit files",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: hunk+"},
}
READ = {"type": "function", "name": "read", "parameters": OBJECT, "strict": False}
FILES = {"type": "namespace", "name": "files", "description": "On disk", "tools": [READ]}


def said(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


CODEX = {
    "instructions": "Write code",
    "input": [
        said("developer", "Ask first"),
        said("user", "Fix it"),
        {
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": "hm"}],
            "encrypted_content": "sig",
        },
        {
            "type": "function_call",
            "call_id": "a",
            "name": "read",
            "namespace": "files",
            "arguments": '{"path":"x"}',
        },
        {"type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": "+fix"},
        {"type": "function_call_output", "call_id": "a", "output": "Broken"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "Patched"},
    ],
    "tools": [PATCH, FILES, {"type": "web_search", "external_web_access": False}],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "reasoning": {"effort": "medium", "context": "all_turns"},
    "text": {"verbosity": "low"},
    "include": ["reasoning.encrypted_content"],
    "prompt_cache_key": "thread",
    "client_metadata": {"window": "1"},
    "store": False,
    "stream": True,
}

GEMINI_CLI = {
    "systemInstruction": {"role": "user", "parts": [{"text": "Write code"}]},
    "contents": [
        {"role": "user", "parts": [{"text": "Fix it"}]},
        {
            "role": "model",
            "parts": [
                {"functionCall": {"name": "read", "args": {"path": "x"}}, "thoughtSignature": "sig"}
            ],
        },
        {
            "role": "user",
            "parts": [
                {
                    "functionResponse": {
                        "id": "read-17",
                        "name": "read",
                        "response": {"output": "Broken"},
                    }
                }
            ],
        },
    ],
    "tools": [
        {
            "functionDeclarations": [
                {
                    "name": "read",
                    "parameters": {"type": "OBJECT", "properties": {"path": {"type": "STRING"}}},
                }
            ]
        }
    ],
    "safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}],
    "generationConfig": {
        "topP": 0.95,
        "topK": 64,
        "thinkingConfig": {"includeThoughts": True, "thinkingBudget": -1},
    },
}

CLAUDE_CODE = {
    "max_tokens": 32000,
    "system": [{"type": "text", "text": BILLING}, {"type": "text", "text": "Write code"}],
    "messages": [
        {"role": "user", "content": "Fix it"},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "a", "name": "read", "input": {"path": "x"}}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Broken"}],
        },
    ],
    "tools": [{"name": "read", "input_schema": OBJECT}],
    "thinking": {"type": "enabled", "budget_tokens": 31999},
    "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
    "metadata": {"user_id": "u"},
}

AGENT_BODIES = {"openai-responses": CODEX, "gemini": GEMINI_CLI, "anthropic": CLAUDE_CODE}
