-- A tour of the sample config: shardroute route --demo --file sql_samples/tour.sql

-- `users` is sharded by id mod 4.
SELECT * FROM users WHERE id = 5;
INSERT INTO users (id, name) VALUES (5, 'Ada'), (6, 'Bo'), (9, 'Cy');
SELECT * FROM users WHERE name = 'Ada';

-- `events` has three ten-day periods from 2019-03-01, and then wraps round.
INSERT INTO events (id, day) VALUES (1, '2019-03-31');
SELECT * FROM events WHERE day >= '2019-03-11' AND day < '2019-03-21';

-- Orders sit with their user.
SELECT * FROM users u JOIN orders o ON o.user_id = u.id WHERE u.id = 5;

-- Mycat does not see the NOT.
SELECT * FROM users WHERE NOT id = 5;
