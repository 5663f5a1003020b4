SELECT p.brand, p.kind, p.size, count(DISTINCT f.supplier) AS choice
FROM products p JOIN offers f ON f.product = p.id
WHERE p.brand <> 'Brand 12' AND p.kind NOT LIKE 'HEAVY CAST%' AND p.size IN (2, 7, 11, 18, 27, 33, 41, 50)
  AND f.supplier NOT IN (SELECT id FROM suppliers WHERE remark LIKE '%broken wet%late%')
GROUP BY p.brand, p.kind, p.size ORDER BY choice DESC, p.brand, p.kind, p.size;
