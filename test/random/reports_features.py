"""Tell from EXPLAIN ANALYZE which parts of a report its eddies did."""

from features import features
from trials import nodes_of

# The least share of a topic's statements that must reach each feature. They are well below what
# is usual.
LEAST_SHARES = {
    "aggregates": {"aggregated one input": 0.2, "aggregated a join": 0.08, "spilled groups": 0.02,
                   "combined groups": 0.01, "aggregated again in a rescan": 0.02,
                   "had an ordered aggregate": 0.08, "had an added aggregate": 0.08,
                   "took one input under on": 0.03},
    "determined": {"dropped a key": 0.15},
    "streams": {"streamed groups": 0.1, "scanned an index": 0.05, "took one input under on": 0.03},
    "limits": {"failed in stock": 0.02, "returned rows": 0.5},
    "distinct": {"kept first rows": 0.15, "spilled groups": 0.01, "took one input under on": 0.02},
    "sets": {"had grouping sets": 0.3, "spilled groups": 0.02},
    "top": {"kept a threshold": 0.3, "dropped rows by a threshold": 0.1,
            "ranked a join": 0.08, "took one input under on": 0.02},
    "scans": {"ran in an eddy": 0.15, "took one input under on": 0.02},
    "branches": {"read an eddy": 0.3, "read a UNION ALL of eddies": 0.05,
                 "handed a key filter down": 0.02, "rescanned an eddy": 0.02},
    "formulas": {"ran in an eddy": 0.4, "failed in stock": 0.01},
    "calendars": {"ran in an eddy": 0.5},
}
for _shares in LEAST_SHARES.values():
    _shares.setdefault("returned rows", 0.4)

KEYS = {"Presorted": "streamed groups", "First Row By": "kept first rows",
        "Key Sets": "had grouping sets", "Top-N Key": "kept a threshold"}
ADDED_AGGREGATES = ("lax_", "strict_", "poisoned(", "largest(", "described(", "tally(")
PASS_BATCHES_ON = ("Subquery Scan", "Result", "Append")


def _is_eddy(node):
    return node.get("Custom Plan Provider") == "Eddy" and node["Actual Loops"] > 0


def _suppliers(node):
    """Yield the eddies that can hand their batches to the node."""
    for child in node.get("Plans", ()):
        if _is_eddy(child):
            yield child
        elif child["Node Type"] in PASS_BATCHES_ON:
            yield from _suppliers(child)


def _eddy_features(eddy, keys_written):
    inputs, calls = eddy["Inputs"], " ".join(eddy.get("Aggregates", ()))
    suppliers = list(_suppliers(eddy))
    conditions = {
        "took one input": len(inputs) == 1,
        "aggregated one input": calls and len(inputs) == 1,
        "aggregated a join": calls and len(inputs) > 1,
        "had an ordered aggregate": "ORDER BY" in calls,
        "had an added aggregate": any(name in calls for name in ADDED_AGGREGATES),
        "dropped a key": 0 < len(eddy.get("Group Key", ())) < keys_written,
        "scanned an index": "index scan using" in str(inputs),
        "ranked a join": "Top-N Key" in eddy and len(inputs) > 1,
        "dropped rows by a threshold": any(each.get("Rows Removed by Top-N") for each in inputs),
        "read an eddy": suppliers,
        "read a UNION ALL of eddies": len(suppliers) > 1,
        # An eddy with one input has no key filters of its own.
        "handed a key filter down": any(
            len(child["Inputs"]) == 1 and child["Inputs"][0]["Rows Removed by Key Filter"]
            for child in suppliers),
    }
    return ({name for name, holds in conditions.items() if holds}
            | {name for key, name in KEYS.items() if eddy.get(key)})


def report_features(plan, keys_written):
    """Return the names of the features that the plan's executed nodes show."""
    return features(plan).union(*(_eddy_features(node, keys_written)
                                  for node in nodes_of(plan) if _is_eddy(node)))
