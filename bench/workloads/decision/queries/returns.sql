SELECT c.id, c.name, sum(l.price * (1 - l.discount)) AS lost, c.balance, n.name, c.address, c.phone, c.remark
FROM customers c
JOIN countries n ON n.id = c.country
JOIN orders o ON o.customer = c.id
JOIN lines l ON l.order_id = o.id
WHERE l.outcome = 'R' AND o.placed >= date '2013-07-01' AND o.placed < date '2013-07-01' + interval '3 months'
GROUP BY c.id, c.name, c.balance, n.name, c.address, c.phone, c.remark
ORDER BY lost DESC, c.id LIMIT 20;
