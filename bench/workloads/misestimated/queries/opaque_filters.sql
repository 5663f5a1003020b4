SELECT d.town, count(*)
FROM depots d JOIN parcels p ON p.depot = d.id JOIN scans s ON s.parcel = p.id
WHERE d.zone % 10 = 0 AND sign(p.grams) = 1 AND p.grams % 2 = 0 AND s.minute % 2 = 0 AND sign(s.minute) = 1
GROUP BY d.town ORDER BY d.town;
