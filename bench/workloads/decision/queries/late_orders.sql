SELECT o.urgency, count(*)
FROM orders o
WHERE o.placed >= date '2014-04-01' AND o.placed < date '2014-04-01' + interval '3 months'
  AND EXISTS (SELECT 1 FROM lines l WHERE l.order_id = o.id AND l.received > l.promised)
GROUP BY o.urgency ORDER BY o.urgency;
