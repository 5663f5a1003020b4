"""Tell from EXPLAIN ANALYZE how a statement's subqueries, views and ORs were really read."""

from features import features
from trials import nodes_of

# The least share of a topic's statements that must reach each feature. They are well below what
# is usual.
LEAST_SHARES = {
    "scalars": {"had a keyed scan": 0.3, "hashed a scan": 0.2, "turned to an index": 0.01,
                "spilled a scan": 0.005, "scanned and then adapted": 0.05,
                "cached a subquery": 0.2, "adapted under on": 0.1},
    "memberships": {"hashed a membership": 0.15, "spilled a membership": 0.1,
                    "adapted under on": 0.05},
    "laterals": {"hashed a scan": 0.15, "dropped a limit": 0.02},
    "views": {"read a view by key": 0.15},
    "ends": {"read the ends of an index": 0.05},
    "ors": {"read the arms of an OR": 0.25},
    "outer_joins": {"had a full join": 0.05, "looked up through a join": 0.03},
    "searches": {"searched the arms of an OR": 0.02, "searched for a membership": 0.02},
    "nested": {"hashed a scan": 0.2, "nested keyed scans": 0.05},
    "hidden": {"had a keyed scan": 0.15},
    "writes": {"hashed a scan": 0.2},
    "fallible": {"had a keyed scan": 0.2, "failed in stock": 0.02, "had too many rows": 0.01},
    "volatile": {},
}
for _shares in LEAST_SHARES.values():
    _shares["returned rows"] = 0.4

KEYED = {"Keyed Scan": "a scan", "Keyed Membership": "a membership"}
ADAPTED = {"hashed a scan", "hashed a membership", "turned to an index"}


def has_limit(plan):
    return any(node["Node Type"] == "Limit" for node in nodes_of(plan))


def subquery_features(plan):
    """Return the names of the features that the plan's executed nodes show."""
    found = features(plan)
    for node in nodes_of(plan):
        if node["Actual Loops"]:
            found.update(_node_features(node))
    return found


def _looks_up_ends(children):
    """Is it a lookup that takes one row from each of two scans?"""
    return (any(child.get("Custom Plan Provider") == "Lookup Keys" for child in children)
            and [end["Node Type"] for end in children[-1].get("Plans", ())] == ["Limit"] * 2)


def _node_features(node):
    provider, children = node.get("Custom Plan Provider"), node.get("Plans", ())
    if provider == "Keyed Scan":
        yield "had a keyed scan"
    if node.get("Alias") == "arm 1":
        yield "read the arms of an OR"
    if _looks_up_ends(children):
        yield "read the ends of an index"
    if provider in KEYED:
        if node.get("Calls by Hash"):
            yield f"hashed {KEYED[provider]}"
        if node.get("Hash Disk"):
            yield f"spilled {KEYED[provider]}"
        if node.get("Calls by Index"):
            yield "turned to an index"
            if provider == "Keyed Membership":
                yield "searched for a membership"
            elif "Hashed By" not in node and children[-1]["Node Type"] == "Append":
                yield "searched the arms of an OR"
        if node.get("Calls by Scan") and (node.get("Calls by Hash") or node.get("Calls by Index")):
            yield "scanned and then adapted"
    if node.get("Parent Relationship") == "SubPlan":
        if node["Node Type"] == "Memoize":
            yield "cached a subquery"
        if sum(other.get("Custom Plan Provider") in KEYED and other["Actual Loops"] > 0
               for other in nodes_of(node)) > 1:
            yield "nested keyed scans"
    if node.get("Alias", "").endswith(" by key"):
        yield "read a view by key"
    if any(source.get("Role") == "full join" for source in node.get("Inputs", ())):
        yield "had a full join"
