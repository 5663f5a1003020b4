SELECT n.name, extract(year FROM o.placed) AS placed_in, sum(l.price * (1 - l.discount) - f.cost * l.quantity)
FROM products p
JOIN lines l ON l.product = p.id
JOIN offers f ON f.product = l.product AND f.supplier = l.supplier
JOIN suppliers s ON s.id = l.supplier
JOIN countries n ON n.id = s.country
JOIN orders o ON o.id = l.order_id
WHERE p.name LIKE '%teal%r'
GROUP BY 1, 2 ORDER BY 1, 2 DESC;
