"""python -m benchmarks.load.first_pass READER FILE: reads each pickled stream once, and prints CPU.

The process is new, so nothing has been learnt or compiled. One small generated reply goes first, to
leave imports out. A reader's output is checked after its time has been taken.
"""

import gc
import json
import pickle
import sys

from .. import traffic
from ..timing import check


def main(reader, path):
    with open(path, "rb") as file:
        warm_up, *replies = pickle.load(file)
    contenders = [traffic.contender(reader, reply) for reply in replies]
    traffic.contender(reader, warm_up).prepare()()
    gc.collect()
    gc.freeze()
    seconds = 0.0
    for reply, contender in zip(replies, contenders, strict=True):
        work = contender.prepare()
        traffic.clock.restart()
        result = work()
        seconds += traffic.clock.seconds()
        check(f"{reader} on {reply.name}", contender.read(result), contender.expected)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
