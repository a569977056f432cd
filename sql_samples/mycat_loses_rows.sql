-- Mycat loses or misplaces rows for each of these, without a word. docs/mycat.md says why.
-- shardroute route --demo --file sql_samples/mycat_loses_rows.sql

-- It does not see negation.
SELECT * FROM users WHERE NOT id = 5;
SELECT * FROM tickets WHERE id NOT BETWEEN 1 AND 5;
SELECT * FROM users WHERE id = 5 XOR age = 30;

-- It routes by a comparison wherever that stands.
SELECT SUM(IF(id = 5, 1, 0)) FROM users;
SELECT * FROM users ORDER BY id = 5 DESC;
UPDATE users SET vip = (id = 5);
SELECT * FROM users u LEFT JOIN wallets w ON w.user_id = u.id AND u.id = 5;
SELECT id FROM users WHERE id = 5 UNION ALL SELECT user_id FROM wallets;
SELECT * FROM users u WHERE NOT EXISTS (SELECT 1 FROM wallets w WHERE w.user_id = u.id AND w.user_id = 5);
SELECT * FROM (SELECT age AS id FROM users) x WHERE id = 5;

-- It misreads a key or a range.
SELECT * FROM users WHERE id = 5.0;
SELECT * FROM users WHERE id IN (5, age);
SELECT * FROM users u WHERE LENGTH(u.id) = 5;
SELECT * FROM coupons WHERE id BETWEEN 1 AND 1030;
SELECT * FROM users WHERE id = 5 /*!50000 OR id = 6 */;

-- It loses arms of OR.
SELECT * FROM users WHERE id = 1 OR (id = 2 OR id = 6) OR (id = 3 OR id = 7);
SELECT * FROM orders WHERE total = 100 OR user_id = 5;

-- It sends a whole statement where one table leads.
SELECT * FROM users u JOIN wallets w ON w.user_id = u.referrer WHERE u.id = 5;
WITH mine AS (SELECT * FROM users WHERE id = 5) SELECT * FROM mine;
SELECT name INTO @name FROM users WHERE id = 5;
INSERT INTO settings SELECT name, email FROM users;

-- It places an inserted key by its text.
INSERT INTO users (id, name) VALUES (2 + 3, 'Ada');
INSERT INTO users (id, name) VALUES (5.0, 'Ada');

-- It finds the table of DDL between spaces.
DROP TABLE events, visits;
CREATE FULLTEXT INDEX by_name ON users (name);
