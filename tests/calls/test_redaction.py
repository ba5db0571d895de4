import pytest

from tokenwire.calls.redaction import without_secrets


@pytest.mark.parametrize("key", ["ollama", "not-needed", "YOUR_API_KEY"])
def test_a_placeholder_key_leaves_an_error_s_words_alone(key):
    assert without_secrets(f"try {key} pull", [key]) == f"try {key} pull"


@pytest.mark.parametrize("key", ["hunter2", "horse-battery", "qwertyuiopasdfghjkl", "xKqPzm"])
def test_any_other_key_is_removed(key):
    assert without_secrets(f"bad {key}.", [key]) == "bad [redacted]."
