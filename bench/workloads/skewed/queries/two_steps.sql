SELECT count(DISTINCT b.followed)
FROM members m JOIN follows a ON a.follower = m.id JOIN follows b ON b.follower = a.followed
WHERE m.country < 10;
