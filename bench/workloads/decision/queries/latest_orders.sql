SELECT DISTINCT ON (clerk) clerk, id, placed, total
FROM orders
ORDER BY clerk, placed DESC, id;
