SELECT count(*)
FROM parcels p
WHERE p.intake = 2 AND NOT EXISTS (SELECT 1 FROM scans s WHERE s.intake = 2 AND s.parcel = p.id);
