"""The database of bench/ordinary."""

from databases import Database

SHOP = Database("ordinary", ["shop.sql", "workloads/prelude.sql"])
connect = SHOP.connect
