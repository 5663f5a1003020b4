SELECT count(*)
FROM follows a JOIN follows b ON b.follower = a.followed
JOIN follows c ON c.follower = b.followed AND c.followed = a.follower;
