"""An empty Message-ID hits a real bug in Python 3.11's email package, copied here as `postal`."""

import importlib
import traceback

TEXT = "From: ann@example.org\nSubject: minutes\nMessage-ID: <>\n\nSee you there.\n"
policy = importlib.import_module("postal.policy").default
try:
    importlib.import_module("postal").message_from_string(TEXT, policy=policy).items()
except IndexError as error:
    print("IndexError in", traceback.extract_tb(error.__traceback__)[-1].name)
    raise
