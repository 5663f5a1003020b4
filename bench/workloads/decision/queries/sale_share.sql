SELECT 100 * sum(CASE WHEN p.kind LIKE 'SALE%' THEN l.price * (1 - l.discount) ELSE 0 END)
           / sum(l.price * (1 - l.discount))
FROM lines l JOIN products p ON p.id = l.product
WHERE l.shipped >= date '2016-03-01' AND l.shipped < date '2016-03-01' + interval '1 month';
