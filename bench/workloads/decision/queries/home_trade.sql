SELECT n.name, sum(l.price * (1 - l.discount)) AS worth
FROM regions r
JOIN countries n ON n.region = r.id
JOIN customers c ON c.country = n.id
JOIN orders o ON o.customer = c.id
JOIN lines l ON l.order_id = o.id
JOIN suppliers s ON s.id = l.supplier AND s.country = c.country
WHERE r.name = 'EAST' AND o.placed >= date '2016-01-01' AND o.placed < date '2016-01-01' + interval '1 year'
GROUP BY n.name ORDER BY worth DESC;
