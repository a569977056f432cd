-- ShardingSphere loses, misplaces or repeats rows for each of these, without a word.
-- docs/shardingsphere-losses.md says why.
-- shardroute route --config shop.yaml --ddl tables.sql --file loses_rows.sql

-- It misreads a condition.
SELECT * FROM ledger WHERE id NOT BETWEEN 13 AND 15;
SELECT * FROM ledger WHERE 15 < id;
SELECT * FROM orders WHERE order_id IN (5, 2 + 2);

-- It takes a value as it is written.
SELECT * FROM visits WHERE id = '10';
SELECT * FROM visits WHERE id = 7.0;
INSERT INTO visits (id) VALUES ('3');
SELECT * FROM sessions WHERE token = 'd''arcy';
SELECT * FROM ledger WHERE id >= '9' AND id <= '25';

-- One condition narrows every use of a table.
SELECT * FROM visits WHERE status = (SELECT status FROM visits WHERE id = 6);
SELECT id FROM visits WHERE id = 9 UNION ALL SELECT id FROM visits;
SELECT * FROM orders o LEFT JOIN items i ON i.order_id = o.order_id AND i.user_id = o.user_id AND i.order_id = 6;
SELECT * FROM orders WHERE (order_id = 1 OR order_id = 2) AND status IN (SELECT id FROM regions);

-- It joins within one physical table, or one source.
SELECT * FROM orders o JOIN items i ON i.order_id = o.order_id;
SELECT * FROM visits a JOIN visits b ON a.status = b.status;
SELECT * FROM visits v JOIN ledger l ON l.id = v.id;
SELECT id FROM visits WHERE id = 4 UNION ALL SELECT id FROM ledger WHERE id = 15;
SELECT * FROM regions r LEFT JOIN visits v ON v.status = r.id;

-- It writes rows where they do not belong.
INSERT INTO visits (id) SELECT id + 1 FROM visits;
INSERT INTO regions (id) SELECT id FROM notes;
