SELECT c.name, o.id, o.placed, o.total, sum(l.quantity)
FROM customers c JOIN orders o ON o.customer = c.id JOIN lines l ON l.order_id = o.id
WHERE o.id IN (SELECT order_id FROM lines GROUP BY order_id HAVING sum(quantity) > 290)
GROUP BY c.name, o.id, o.placed, o.total
ORDER BY o.total DESC, o.id LIMIT 100;
