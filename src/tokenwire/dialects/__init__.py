"""One folder a vendor protocol, and the base classes that a new one builds on."""
