SELECT count(*), max(s.minute)
FROM parcels p JOIN scans s ON 'P' || lpad(s.parcel::text, 9, '0') = p.code
WHERE p.intake = 2 AND s.intake = 2;
