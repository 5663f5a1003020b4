SELECT date_trunc('month', shipped)::date AS shipped_in,
       CASE WHEN quantity < 10 THEN 'small' WHEN quantity < 40 THEN 'medium' ELSE 'large' END AS size,
       sum(price), max(received - shipped), count(*) FILTER (WHERE received > promised)
FROM lines
GROUP BY 1, 2 ORDER BY 1, 2;
