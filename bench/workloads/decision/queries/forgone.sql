SELECT sum(price * discount)
FROM lines
WHERE shipped >= date '2014-01-01' AND shipped < date '2015-01-01'
  AND discount BETWEEN 0.04 AND 0.06 AND quantity < 20;
