"""Times tokenwire beside its peers. docs/performance.md gives the method."""

import os

# Without these, botocore and litellm reach for the network as they start.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
