SELECT f.product, sum(f.cost * f.available) AS worth
FROM offers f JOIN suppliers s ON s.id = f.supplier JOIN countries n ON n.id = s.country
WHERE n.name = 'COUNTRY M'
GROUP BY f.product
HAVING sum(f.cost * f.available) > (
    SELECT 3 * avg(f2.cost * f2.available)
    FROM offers f2 JOIN suppliers s2 ON s2.id = f2.supplier JOIN countries n2 ON n2.id = s2.country
    WHERE n2.name = 'COUNTRY M')
ORDER BY worth DESC, f.product;
