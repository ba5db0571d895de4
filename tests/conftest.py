import math
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tokenwire.decoding.fastpath.shapes import SHAPES

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# No test may find a real credential or proxy, or let botocore look for an instance's.
for name in list(os.environ):
    if name.upper().endswith(("_API_KEY", "_AUTH_TOKEN", "_BASE_URL", "_PROXY")) or name.startswith(
        ("AWS_", "AZURE_OPENAI_", "OLLAMA_", "CO_API_")
    ):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# A shell's background job ignores Ctrl-C, and so would the programs that some tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_shapes_from_other_tests():
    """With credit to spare, so that the fast path is at work on even the shortest streams."""
    SHAPES.reset(credit=math.inf)
