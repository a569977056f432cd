-- Each kind of table: shardroute route --demo --file sql_samples/tables.sql

-- Sub-tables on one node.
INSERT INTO clicks (id, url) VALUES (5, '/a'), (6, '/b');

-- A global table: any copy can be read, and all are written.
SELECT * FROM countries;
UPDATE countries SET name = 'Chile' WHERE id = 56;

-- CREATE TABLE gives the columns of an insert that lists none.
CREATE TABLE stores (name VARCHAR(40), region VARCHAR(20));
INSERT INTO stores VALUES ('Bund', '华东'), ('Dock', 'south');

-- A key that is known only at run time.
INSERT INTO notes (body) VALUES ('hello');

-- A hint overrides the route.
/*!mycat:dataNode=dn3*/ CALL refresh();
