SELECT order_id, sum(quantity) FROM lines GROUP BY order_id HAVING sum(quantity) > 300 ORDER BY order_id;
