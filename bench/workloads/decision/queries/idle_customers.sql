SELECT substr(c.phone, 1, 2) AS prefix, count(*), sum(c.balance)
FROM customers c
WHERE substr(c.phone, 1, 2) IN ('11', '14', '19', '22', '26', '28', '33')
  AND c.balance > (SELECT avg(balance) FROM customers WHERE balance > 0)
  AND NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer = c.id)
GROUP BY 1 ORDER BY 1;
