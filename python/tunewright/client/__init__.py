"""Lets a compiler expose its decision points, so that tunewright can search them.

    unroll = client.choose([1, 2, 4], "unroll of loop 3")

    with client.scope("width of loop 3") as scope:
        scope.add(None, id="keep", description="no change")
        scope.add(8, id="w8")
        width = scope.take()

    client.done()

Points must come in the same order, with the same names and plans, whenever the same plans were
taken before them.
"""

from tunewright.client._points import Attributes, Roofline, Scope, choose, scope
from tunewright.client._process import Misfit, candidate_dir, done, misfit, role
from tunewright.client._tuning import Tuned, tune

__all__ = [
    "Attributes",
    "Misfit",
    "Roofline",
    "Scope",
    "Tuned",
    "candidate_dir",
    "choose",
    "done",
    "misfit",
    "role",
    "scope",
    "tune",
]
