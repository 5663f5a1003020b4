SELECT n.region, n.name, c.trade, grouping(n.region, n.name, c.trade) AS level, sum(o.total), count(*)
FROM countries n JOIN customers c ON c.country = n.id JOIN orders o ON o.customer = c.id
GROUP BY ROLLUP (n.region, n.name, c.trade) ORDER BY 4, 1, 2, 3;
