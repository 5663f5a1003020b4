SELECT a.name, b.name, extract(year FROM l.shipped) AS shipped_in, sum(l.price * (1 - l.discount))
FROM lines l
JOIN suppliers s ON s.id = l.supplier
JOIN orders o ON o.id = l.order_id
JOIN customers c ON c.id = o.customer
JOIN countries a ON a.id = s.country
JOIN countries b ON b.id = c.country
WHERE (a.name = 'COUNTRY D' AND b.name = 'COUNTRY Q' OR a.name = 'COUNTRY Q' AND b.name = 'COUNTRY D')
  AND l.shipped BETWEEN date '2014-01-01' AND date '2015-12-31'
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
