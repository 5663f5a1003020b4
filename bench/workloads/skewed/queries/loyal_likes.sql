SELECT count(*), max(p.day)
FROM likes l JOIN posts p ON p.id = l.post JOIN follows f ON f.follower = l.member AND f.followed = p.author;
