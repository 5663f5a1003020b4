SELECT s.name, count(*) AS times
FROM suppliers s
JOIN countries n ON n.id = s.country
JOIN lines l ON l.supplier = s.id
JOIN orders o ON o.id = l.order_id
WHERE n.name = 'COUNTRY H' AND o.status = 'C' AND l.received > l.promised
  AND EXISTS (SELECT 1 FROM lines x WHERE x.order_id = l.order_id AND x.supplier <> l.supplier)
  AND NOT EXISTS (SELECT 1 FROM lines y
                  WHERE y.order_id = l.order_id AND y.supplier <> l.supplier AND y.received > y.promised)
GROUP BY s.name ORDER BY times DESC, s.name LIMIT 100;
