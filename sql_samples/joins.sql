-- Joins and subqueries: shardroute route --demo --file sql_samples/joins.sql

-- A child table follows its parents to any depth.
SELECT * FROM orders o JOIN order_items i ON i.order_id = o.id WHERE o.user_id = 5;

-- Every node has a copy of `countries`.
SELECT * FROM users u JOIN countries c ON c.id = u.country WHERE u.id = 6;

-- Keys pass into subqueries and derived tables.
SELECT * FROM users u WHERE u.id = 5 AND EXISTS (SELECT 1 FROM wallets w WHERE w.user_id = u.id);
SELECT * FROM (SELECT id, COUNT(*) AS n FROM users GROUP BY id) x WHERE x.id = 7;

-- These two tables have different rules, so their rows can be apart.
SELECT * FROM users u JOIN tickets t ON t.id = u.id WHERE u.id = 5;
