"""Events to response bytes, and one dialect's response to another's.

`encoder` is the place to start. It uses `porter` to decide what the target can carry, `sequencer`
to put blocks in an order that the target allows, and `endings` for the last word. `translator`
joins a decoder to an encoder through `forwarder`, which skips the encoder where it can.
"""
