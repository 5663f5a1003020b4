"""Tell from EXPLAIN ANALYZE which of the eddy's features a statement really reached."""

# A run in which fewer of a topic's queries reach a feature proves too little about it. The shares
# are well below what is usual.
_ANY_TOPIC = {
    "ran in an eddy": 0.8,
    "returned rows": 0.45,
    # Only half of the queries try.
    "ran in an eddy under on": 0.12,
}
_ANY_ROLE = {
    **_ANY_TOPIC,
    "had a left join": 0.1,
    "had a semi join": 0.05,
    "had an anti join": 0.05,
}
_GENERAL = {
    **_ANY_ROLE,
    "looked up through a child plan": 0.1,
    "looked up in partitions": 0.01,
    "looked up through a join": 0.01,
    "looked up in a B-tree range": 0.005,
    "looked up in a hash index": 0.002,
    "looked up in a GiST index": 0.002,
    "looked up in an SP-GiST index": 0.002,
    "looked up in a BRIN index": 0.002,
    "kept an order": 0.04,
    "merged sorted rows": 0.005,
    "rescanned an eddy": 0.08,
    "stopped at a limit": 0.05,
    "fed a change": 0.03,
    "fed a lock": 0.01,
    "spilled": 0.005,
    "stopped reading in turn": 0.005,
}
LEAST_SHARES = {
    "general": _GENERAL,
    "aggregates": {
        **_ANY_ROLE,
        "aggregated in an eddy": 0.3,
        "formed several groups": 0.1,
        "spilled groups": 0.005,
        "aggregated again in a rescan": 0.02,
        "counted match lists": 0.04,
        "computed partial results": 0.05,
        "reused partial results": 0.03,
    },
    "cycles": {**_ANY_TOPIC, "kept an order": 0.01, "took a shortest list": 0.05,
               "intersected lists": 0.02},
    "ranges": {**_ANY_ROLE, "kept an order": 0.01, "searched a range": 0.2},
    "ors": {**_ANY_ROLE, "kept an order": 0.01, "searched the arms of an OR": 0.2},
    "full": {"ran in an eddy": 0.6, "returned rows": 0.45, "ran in an eddy under on": 0.12,
             "had a full join": 0.2, "returned rows in a last pass": 0.15,
             "spilled a full join": 0.005, "rescanned a full join": 0.005},
    "parallel": {**_ANY_ROLE, "ran in parallel": 0.15, "shared work": 0.03, "shared a SteM": 0.02,
                 "combined groups": 0.04},
    "partitions": {**_ANY_ROLE, "joined partition by partition": 0.3, "combined groups": 0.04,
                   "ran in parallel": 0.04},
}

ROLES = {"left join": "had a left join", "semi join": "had a semi join",
         "anti join": "had an anti join", "full join": "had a full join"}
INPUT_COUNTERS = {"Rows Without a Match": "returned rows in a last pass",
                  "Lists Counted": "counted match lists",
                  "Partial Results": "computed partial results",
                  "Partial Results Reused": "reused partial results",
                  "Shortest Lists Taken": "took a shortest list",
                  "Lists Intersected": "intersected lists",
                  "Range Searches": "searched a range",
                  "OR Searches": "searched the arms of an OR",
                  "Shared Memory": "shared a SteM"}
OF_FULL_JOINS = {"spilled": "spilled a full join", "rescanned an eddy": "rescanned a full join"}
ANCESTORS = {"Limit": "stopped at a limit", "ModifyTable": "fed a change", "LockRows": "fed a lock"}
LOOKUP_TARGETS = {"Append": "looked up in partitions", "Nested Loop": "looked up through a join",
                  "Hash Join": "looked up through a join"}
INDEX_PREFIXES = {"hash": "looked up in a hash index", "gist": "looked up in a GiST index",
                  "spgist": "looked up in an SP-GiST index", "brin": "looked up in a BRIN index"}


def features(node, ancestors=()):
    """Return the names of the features that the plan's executed nodes show."""
    if not node["Actual Loops"]:
        return set()
    found = set()
    children = node.get("Plans", ())
    if node.get("Custom Plan Provider") == "Eddy":
        found |= _eddy_features(node)
        found |= {ANCESTORS[kind] for kind in ancestors if kind in ANCESTORS}
    elif node.get("Custom Plan Provider") == "Combine Groups":
        found.add("combined groups")
    elif sum(child.get("Custom Plan Provider") == "Eddy" for child in children
             if child["Parent Relationship"] == "Member") > 1:
        found.add("joined partition by partition")
    elif any(child.get("Custom Plan Provider") == "Lookup Keys" for child in children):
        found |= {"looked up through a child plan", *_lookup_features(children[-1])}
    return found.union(*(features(child, (*ancestors, node["Node Type"])) for child in children))


def _eddy_features(eddy):
    found = {"ran in an eddy"}
    found |= {ROLES[source["Role"]] for source in eddy["Inputs"] if source.get("Role") in ROLES}
    found |= {name for key, name in INPUT_COUNTERS.items()
              if any(source.get(key) for source in eddy["Inputs"])}
    if "Aggregates" in eddy:
        found.update(_aggregate_features(eddy))
    if eddy["Parallel Aware"]:
        found.add("ran in parallel")
    if eddy.get("Tasks Taken"):
        found.add("shared work")
    if "Keeps Order Of" in eddy:
        found.add("kept an order")
    if eddy.get("Rows Sorted"):
        found.add("merged sorted rows")
    if eddy["Disk Usage"] > 0:
        found.add("spilled")
    if any("ran out of memory" in switch for switch in eddy["Switches"]):
        found.add("stopped reading in turn")
    if eddy["Actual Loops"] > 1:
        found.add("rescanned an eddy")
    if "had a full join" in found:
        found |= {name for general, name in OF_FULL_JOINS.items() if general in found}
    return found


def _aggregate_features(eddy):
    yield "aggregated in an eddy"
    if eddy["Groups"] > 1:
        yield "formed several groups"
    if eddy["Group Spills"]:
        yield "spilled groups"
    if eddy["Actual Loops"] > 1:
        yield "aggregated again in a rescan"


def _lookup_features(node):
    if not node["Actual Loops"]:
        return
    if node["Node Type"] in LOOKUP_TARGETS:
        yield LOOKUP_TARGETS[node["Node Type"]]
    method = node.get("Index Name", "").partition("_")[0]
    if method in INDEX_PREFIXES:
        yield INDEX_PREFIXES[method]
    elif " <= " in node.get("Index Cond", ""):
        yield "looked up in a B-tree range"
    for child in node.get("Plans", ()):
        yield from _lookup_features(child)
