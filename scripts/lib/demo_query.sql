SELECT o.region, s.carrier, count(*) AS orders, sum(p.cents) AS cents
FROM orders o
JOIN payments p ON p.order_id = o.id
JOIN shipments s ON s.order_id = o.id
WHERE p.day = '2025-06-01' AND s.day = '2025-06-01'
GROUP BY o.region, s.carrier
