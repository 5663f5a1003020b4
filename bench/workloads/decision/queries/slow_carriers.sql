SELECT l.carrier,
       sum(CASE WHEN o.urgency = '1 AT ONCE' OR o.urgency = '2 SOON' THEN 1 ELSE 0 END),
       count(*) FILTER (WHERE o.urgency NOT IN ('1 AT ONCE', '2 SOON'))
FROM orders o JOIN lines l ON l.order_id = o.id
WHERE l.carrier IN ('BARGE', 'POST') AND l.shipped < l.promised AND l.promised < l.received
  AND l.received >= date '2016-01-01' AND l.received < date '2016-01-01' + interval '1 year'
GROUP BY l.carrier ORDER BY l.carrier;
