SELECT DISTINCT s.country, l.carrier
FROM suppliers s JOIN lines l ON l.supplier = s.id
WHERE l.quantity >= 45 AND s.balance < 0
ORDER BY 1, 2;
