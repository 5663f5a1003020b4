SELECT s.name, s.address
FROM suppliers s JOIN countries n ON n.id = s.country
WHERE n.name = 'COUNTRY T' AND s.id IN (
    SELECT f.supplier FROM offers f
    WHERE f.product IN (SELECT id FROM products WHERE name LIKE 'jade p%')
      AND f.available > (SELECT 20 * sum(l.quantity) FROM lines l
                         WHERE l.product = f.product AND l.supplier = f.supplier
                           AND l.shipped >= date '2015-01-01' AND l.shipped < date '2016-01-01'))
ORDER BY s.name;
