SELECT m.country, count(*)
FROM members m JOIN posts p ON p.author = m.id JOIN follows f ON f.followed = m.id
WHERE p.score > 20
GROUP BY m.country ORDER BY m.country;
