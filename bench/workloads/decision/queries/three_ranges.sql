SELECT sum(l.price * (1 - l.discount))
FROM lines l JOIN products p ON p.id = l.product
WHERE l.carrier IN ('PLANE', 'COURIER') AND l.handling = 'HAND TO THE BUYER'
  AND (p.brand = 'Brand 02' AND p.packing IN ('S BAG', 'S BIN', 'S TUB') AND p.size <= 8 AND l.quantity BETWEEN 2 AND 12
    OR p.brand = 'Brand 24' AND p.packing IN ('M BALE', 'M KEG', 'M SACK') AND p.size <= 14 AND l.quantity BETWEEN 14 AND 24
    OR p.brand = 'Brand 41' AND p.packing IN ('XL CRATE', 'XL ROLL', 'L TUB') AND p.size <= 20 AND l.quantity BETWEEN 25 AND 35);
