SELECT placed, count(*) AS how_many
FROM (SELECT c.id, count(o.id) AS placed
      FROM customers c LEFT JOIN orders o ON o.customer = c.id AND o.remark NOT LIKE '%damaged%refund%'
      GROUP BY c.id) each_customer
GROUP BY placed ORDER BY how_many DESC, placed;
