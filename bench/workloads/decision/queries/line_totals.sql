SELECT outcome, status, sum(quantity), sum(price), sum(price * (1 - discount)) AS net,
       sum(price * (1 - discount) * (1 + tax)) AS gross, sum(price * tax) AS taxes,
       round(avg(quantity), 4), round(avg(price), 4), round(avg(discount), 4), count(*)
FROM lines
WHERE shipped <= date '2018-10-01'
GROUP BY outcome, status ORDER BY outcome, status;
