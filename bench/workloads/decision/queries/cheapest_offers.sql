SELECT s.balance, s.name, c.name, p.id, p.maker, s.phone
FROM products p
JOIN offers f ON f.product = p.id
JOIN suppliers s ON s.id = f.supplier
JOIN countries c ON c.id = s.country
JOIN regions r ON r.id = c.region
WHERE p.size = 22 AND p.kind LIKE '%ZINC' AND r.name = 'WEST'
  AND f.cost = (SELECT min(f2.cost)
                FROM offers f2
                JOIN suppliers s2 ON s2.id = f2.supplier
                JOIN countries c2 ON c2.id = s2.country
                JOIN regions r2 ON r2.id = c2.region
                WHERE f2.product = p.id AND r2.name = 'WEST')
ORDER BY s.balance DESC, s.name, p.id LIMIT 100;
