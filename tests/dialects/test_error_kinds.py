"""Errors that real servers have sent, and the kind of each."""

import json

import pytest

from tests.support.corpus import OWN
from tests.support.decoding import run
from tests.support.frames import RESPONSES

ERRORS = [json.loads(line) for line in (OWN / "errors.jsonl").read_bytes().splitlines()]
NOT_WORTH_A_RETRY = """invalid_prompt data_residency_mismatch bio_policy invalid_image
    misalignment_policy_violation invalid_image_format invalid_base64_image invalid_image_url
    image_too_large image_too_small image_parse_error image_content_policy_violation
    invalid_image_mode image_file_too_large unsupported_image_media_type empty_image_file
    failed_to_download_image image_file_not_found""".split()
WORTH_A_RETRY = ["server_error", "rate_limit_exceeded", "vector_store_timeout"]


def kind_of(status, body, dialect="openai-chat"):
    text = body if isinstance(body, str) else json.dumps(body)
    return run(dialect, text.encode(), status=status).error.kind


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: f"{error['vendor']}-{error['kind']}")
def test_a_real_error_has_its_kind_in_any_dialect(error):
    for dialect in ("openai-chat", "anthropic", "gemini"):
        assert kind_of(error["status"], error["body"], dialect) == error["kind"]


@pytest.mark.parametrize("code", [*NOT_WORTH_A_RETRY, *WORTH_A_RETRY])
def test_only_three_responses_codes_are_retried(code):
    response = {"status": "failed", "error": {"code": code, "message": "No."}}
    error = RESPONSES.read({"type": "response.failed", "response": response}).error
    assert (error.code, error.retryable) == (code, code in WORTH_A_RETRY)


@pytest.mark.parametrize(
    ("status", "code", "message", "kind"),
    [
        (429, "window_quota_exhausted", "", "quota_exhausted"),
        (400, "CreditsDepleted", "", "quota_exhausted"),
        (429, "insufficient_quota", "Over 60 requests per minute", "rate_limited"),
        (429, None, "You reached your usage limit of 20 per minute", "rate_limited"),
        (429, None, "Limit on tokens per day. Please try again in 9m3s", "rate_limited"),
        (429, None, "Too many tokens, please wait before trying again", "rate_limited"),
        (400, None, "max_tokens exceeds the maximum of 4096", "invalid_request"),
        (400, None, "Invalid 'input': image size exceeds the maximum of 5 MB", "invalid_request"),
        (400, None, "usage limit must be a number", "invalid_request"),
        (400, None, "Unknown parameter: 'search_context_size'.", "invalid_request"),
        (400, None, "Invalid schema for function 'get_credit_balance'", "invalid_request"),
        (400, None, "Invalid schema for function 'get_rate_limit'", "invalid_request"),
        (400, None, "exceeds " + "max_" * 200, "invalid_request"),
        (500, None, "CUDA out of memory during allocation", "server"),
        (429, None, "You exceeded your usage limit. Retry after 5 seconds", "rate_limited"),
        (429, "concurrent_usage_limit", "", "rate_limited"),
        (429, "daily_cost_limit_exceeded", "", "quota_exhausted"),
        (403, None, "Key limit exceeded", "quota_exhausted"),
        (400, "prompt_too_long", "", "context_overflow"),
        (400, None, "Prompt is 5000 tokens but the context window is 4096", "context_overflow"),
        (403, None, "You may not read usage", "auth"),
        (504, None, "context deadline exceeded", "server"),
        (500, None, "Client.Timeout exceeded while awaiting context", "server"),
    ],
)
def test_kinds_that_look_alike(status, code, message, kind):
    assert kind_of(status, {"error": {"code": code, "message": message}}) == kind


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (400, {"message": "a/b is not a valid model ID"}, "not_found"),
        (400, {"message": "Model Not Exist", "type": "invalid_request_error"}, "not_found"),
        (400, {"message": "It is gone.", "code": "model_decommissioned"}, "not_found"),
        (400, {"message": "/chat/completions: Invalid model name passed in"}, "not_found"),
        (400, {"message": "API key expired. Please renew the API key."}, "auth"),
        (400, {"message": "User location is not supported for the API use."}, "auth"),
        (400, {"message": "This organization has been disabled."}, "auth"),
        (403, {"message": "m requires moderation. Your input was flagged."}, "content_filter"),
    ],
)
def test_whose_fault_it_is_where_the_status_misleads(status, error, kind):
    assert kind_of(status, {"error": error}) == kind
