SELECT l.order_id, l.number, l.price, p.name, l.remark
FROM lines l JOIN products p ON p.id = l.product
ORDER BY l.price DESC, l.order_id, l.number LIMIT 20;
