#!/usr/bin/env python3
"""Show plans to pev2, and diagrams to Mermaid and Graphviz. Start this through viewers.sh."""

import html
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from checks import nodes_of, require, run_checks, session, value
from psql import Connection

MODULES = Path(os.environ["NODE_MODULES"]).as_uri()
NAMES = ['a"] --> b["', "<b>bold</b> &amp; &lt;", "`**x**` _y_ # z", r"\n \N {a|b} \\", "x end",
         "$$x^2$$ fa:fa-user", "%%{init: {}}%% #35;", "direction LR; click", "http://a.b www.c.d",
         "Custom Scan (Eddy)", "é 漢 ' ( [ 1. - "]
TABLES = """
CREATE EXTENSION adaptive_join;
CREATE TABLE a AS SELECT i AS id, i * 7 % 3000 AS x FROM generate_series(1, 40000) i;
CREATE TABLE b AS SELECT i AS id, i % 100 AS x FROM generate_series(1, 40000) i;
CREATE INDEX ON a (id);
CREATE INDEX ON b USING hash (id);
ANALYZE a, b"""
PARALLEL = ("max_parallel_workers_per_gather = 2", "min_parallel_table_scan_size = 0",
            "parallel_setup_cost = 0", "parallel_tuple_cost = 0")
PLANS = [
    ("SELECT * FROM a JOIN b ON b.id = a.x WHERE a.id < 9 AND b.x <> 3 AND b.x <> 4", ()),
    ("SELECT b.x FROM a JOIN b USING (id) LEFT JOIN a c ON c.id = b.x WHERE a.x + 0 = a.x "
     "AND a.id > (SELECT count(*) FROM a JOIN b USING (x)) % 7 ORDER BY a.x", ()),
    ("SELECT b.x, count(*), 'Custom Scan (Combine Groups)' FROM a JOIN b USING (id) GROUP BY 1",
     PARALLEL),
]

PEV2 = f"""
<link rel="stylesheet" href="{MODULES}/bootstrap/dist/css/bootstrap.min.css">
<link rel="stylesheet" href="{MODULES}/pev2/dist/pev2.css">
<script src="{MODULES}/vue/dist/vue.global.js"></script>
<script src="{MODULES}/pev2/dist/pev2.umd.js"></script>
<script>
async function show(source) {{
  Vue.createApp(pev2.Plan, {{planSource: source, planQuery: ""}}).mount("#view");
  await new Promise(resolve => setTimeout(resolve, 1000));
  const nodes = [...document.querySelectorAll(".plan-node")].map(box => {{
    let component = box.__vueParentComponent;
    while (!component.props.node) component = component.parent;
    return component.props.node;
  }});
  return {{plan: nodes.find(node => node.nodeId == 1), boxes: nodes.length}};
}}
</script>"""
MERMAID = f"""
<script src="{MODULES}/mermaid/dist/mermaid.min.js"></script>
<script>
async function show(source) {{
  view.innerHTML = (await mermaid.render("chart", source)).svg;
  return {{labels: [...view.querySelectorAll(".node")].map(node => node.textContent),
          markup: view.querySelectorAll(".node :is(a, b, em, i, li, math, strong)").length}};
}}
</script>"""


def in_browser(scripts, source):
    """Return what the page's show() makes of the source."""
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        page.write_text(f"""<!doctype html><meta charset="utf-8">{scripts}
            <div id="view" class="d-flex flex-column vh-100"></div>
            <pre id="source" hidden>{html.escape(source)}</pre><pre id="answer" hidden></pre>
            <script>show(source.textContent).catch(error => ({{error: String(error)}}))
                .then(result => answer.textContent = JSON.stringify(result))</script>""")
        dom = subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update",
             *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={folder}/profile",
             "--virtual-time-budget=20000", "--dump-dom", page.as_uri()],
            check=True, capture_output=True, text=True).stdout
    answer = json.loads(html.unescape(re.search(r'id="answer"[^>]*>(.*?)</pre>', dom, re.S)[1]))
    require("error" not in answer, f"{answer} for {source}")
    return answer


def outline(node):
    """What a viewer must get right of each node."""
    return (node["Node Type"].count("Custom Scan"), node["Plan Rows"], node["Actual Rows"],
            node["Actual Loops"], node.get("Rows Removed by Filter", 0),
            [outline(child) for child in node.get("Plans", ())])


def check_pev2():
    seen = set()
    for query, settings in PLANS:
        with session("adaptive_join.enabled = force", "adaptive_join.seed = 1",
                     "adaptive_join.flat_explain = on", "max_parallel_workers = 0",
                     "max_parallel_workers_per_gather = 0", *settings) as connection:
            connection.run("LOAD 'adaptive_join'")
            sources = ["\n".join(row for row, in connection.run(
                f"EXPLAIN (ANALYZE, VERBOSE, BUFFERS, FORMAT {form}) {query}"))
                for form in ("JSON", "TEXT")]
        plan = json.loads(sources[0])[0]["Plan"]
        seen |= {node.get("Custom Plan Provider") for node in nodes_of(plan)}
        for source in sources:
            shown = in_browser(PEV2, source)
            require(outline(shown["plan"]) == outline(plan),
                    f"pev2 has {outline(shown['plan'])}, and not {outline(plan)}, for {source}")
            require(shown["boxes"] == len(list(nodes_of(plan))), f"{shown['boxes']} boxes")
    require(seen >= {"Eddy", "Combine Groups", "Lookup Keys"}, f"the plans had only {seen}")


def diagram_with_names(form):
    """A diagram with an input for each of NAMES, and the names as SQL writes them."""
    quoted = ['"' + name.replace('"', '""') + '"' for name in NAMES]
    joins = "".join(f" JOIN a {name} USING (id)" for name in quoted)
    with session("adaptive_join.enabled = force") as connection:
        return value(connection, f"SELECT adaptive_join_diagram($q$SELECT FROM a{joins} "
                                 f"WHERE id < 9999$q$, '{form}')"), quoted


def require_names(names, labels):
    """Viewers break lines where they please."""
    labels = [re.sub(r"[\s\u200b]", "", label) for label in labels]
    for name in names:
        require(any(label.startswith(f"{name} on a".replace(" ", "")) for label in labels),
                f"{name} is not in {labels}")


def check_mermaid():
    source, names = diagram_with_names("mermaid")
    shown = in_browser(MERMAID, source)
    require_names(names, shown["labels"])
    require(shown["markup"] == 0, "a name has become markup")


def check_dot():
    source, names = diagram_with_names("dot")
    picture = subprocess.run(["dot", "-Tsvg"], input=source, check=True, capture_output=True,
                             text=True).stdout
    require_names(names, [text.text for text in ElementTree.XML(picture).findall(".//{*}text")])


def prepare():
    with Connection() as connection:
        connection.run(f"SET session_preload_libraries = adaptive_join; {TABLES}")


if __name__ == "__main__":
    sys.exit(run_checks(globals(), prepare))
