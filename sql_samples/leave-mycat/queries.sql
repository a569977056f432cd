SELECT * FROM users WHERE id = 3;
SELECT * FROM users u JOIN orders o ON o.user_id = u.id WHERE u.id = 2;
SELECT * FROM users WHERE id IN (1, 1 + 1);
REPLACE INTO users (id, name) VALUES (2 + 3, 'Eve');
