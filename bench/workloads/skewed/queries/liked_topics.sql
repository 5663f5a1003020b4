SELECT t.topic, count(*) AS likes, sum(p.score)
FROM topics t JOIN posts p ON p.id = t.post JOIN likes l ON l.post = p.id
GROUP BY t.topic ORDER BY likes DESC, t.topic LIMIT 20;
