SELECT o.id, sum(l.price * (1 - l.discount)) AS worth, o.placed, o.queue
FROM customers c
JOIN orders o ON o.customer = c.id
JOIN lines l ON l.order_id = o.id
WHERE c.trade = 'PLUMBING' AND o.placed < date '2015-04-10' AND l.shipped > date '2015-04-10'
GROUP BY o.id, o.placed, o.queue
ORDER BY worth DESC, o.id LIMIT 10;
