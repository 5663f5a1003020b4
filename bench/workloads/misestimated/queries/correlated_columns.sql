SELECT count(*), sum(p.grams)
FROM depots d JOIN parcels p ON p.depot = d.id
WHERE d.town = 7 AND d.district = 7 AND d.county = 7 AND d.zone = 7
  AND p.grams % 5 = 0 AND p.grams % 10 = 0 AND p.grams % 2 = 0;
