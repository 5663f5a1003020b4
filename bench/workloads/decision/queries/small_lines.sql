SELECT sum(l.price), count(*)
FROM products p JOIN lines l ON l.product = p.id
WHERE p.brand = 'Brand 31' AND p.packing = 'L KEG'
  AND l.quantity * 4 < (SELECT avg(quantity) FROM lines WHERE product = p.id);
