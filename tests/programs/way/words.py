import json
import sys

import tally


def count(text, options):
    counter = tally.Tally(options)
    return {word: counter.add(word) for word in text.split()}


print(count(sys.argv[1], json.loads(sys.argv[2])))
