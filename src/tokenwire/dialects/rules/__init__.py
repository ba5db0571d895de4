"""What the conformance rules of all dialects share. Ordinary decoding never imports it."""
