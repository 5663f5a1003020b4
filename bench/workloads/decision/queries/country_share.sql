SELECT extract(year FROM o.placed) AS placed_in,
       sum(CASE WHEN a.name = 'COUNTRY G' THEN l.price * (1 - l.discount) ELSE 0 END)
           / sum(l.price * (1 - l.discount))
FROM products p
JOIN lines l ON l.product = p.id
JOIN suppliers s ON s.id = l.supplier
JOIN countries a ON a.id = s.country
JOIN orders o ON o.id = l.order_id
JOIN customers c ON c.id = o.customer
JOIN countries b ON b.id = c.country
JOIN regions r ON r.id = b.region
WHERE p.kind = 'LIGHT FORGED IRON' AND r.name = 'SOUTH'
  AND o.placed BETWEEN date '2015-01-01' AND date '2016-12-31'
GROUP BY 1 ORDER BY 1;
