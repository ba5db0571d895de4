"""Python types to JSON Schema, and JSON to checked values. Tools and typed output share it.

A type hint is read once into a `Shape`, which holds both halves, so that they cannot disagree::

    shape = Describer().shape(Annotated[int, Ge(1)])
    shape.schema        # {"type": "integer", "minimum": 1}
    shape.check("5")    # 5
    shape.check(0)      # raises Mismatch: $: must be at least 1

msgspec cannot do this alone, since it takes no union of dataclasses and passes over other
libraries' constraints. It still reads dates, UUIDs and the like, and pydantic reads its own types.

This folder imports nothing else of ours, and decoding never loads it.
"""
