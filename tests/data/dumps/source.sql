-- The database that the dumps beside this file were taken from. It fits tests/data/shop.
SET NAMES utf8mb4, time_zone = '+00:00';
CREATE TABLE countries (code char(2) PRIMARY KEY, name varchar(40) NOT NULL) CHARSET utf8mb4;
CREATE TABLE users (
  id bigint AUTO_INCREMENT PRIMARY KEY,
  invite_code varchar(9) UNIQUE,
  country char(2),
  photo blob,
  flags bit(4),
  profile json,
  FOREIGN KEY (country) REFERENCES countries (code)
) CHARSET utf8mb4;
CREATE TABLE orders (
  id bigint PRIMARY KEY, user_id bigint NOT NULL, total decimal(9,2),
  FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE order_items (
  id bigint PRIMARY KEY, order_id bigint NOT NULL, shown_to bigint,
  FOREIGN KEY (order_id) REFERENCES orders (id), FOREIGN KEY (shown_to) REFERENCES users (id)
);
CREATE TABLE invites (id int PRIMARY KEY, code varchar(9)) CHARSET utf8mb4;
CREATE TABLE visits (id int PRIMARY KEY, at datetime NOT NULL, day date AS (date(at)) STORED);
CREATE TABLE events (id int PRIMARY KEY, day timestamp NULL);
CREATE TABLE clicks (id int PRIMARY KEY, url varchar(40)) CHARSET latin1;
INSERT INTO countries VALUES ('CN', '中国'), ('FR', 'France');
INSERT INTO users VALUES
  (1, 'café', 'FR', 0x00275C3B0A, b'1010', '{"a": [1, "é"]}'), (2, 'x2', 'CN', '', b'0', NULL),
  (3, 'x3', 'CN', NULL, NULL, '[]'), (4, '😀', NULL, '),(', b'1', NULL), (5, NULL, NULL, NULL, NULL, NULL);
INSERT INTO orders VALUES (10, 1, 5.50), (11, 2, 0), (12, 2, NULL), (13, 4, 12);
INSERT INTO order_items VALUES (100, 10, 2), (101, 11, NULL), (102, 13, 1), (103, 13, 3);
INSERT INTO invites VALUES (1, 'CAFE'), (2, 'X3');
INSERT INTO visits (id, at) VALUES (1, '2019-03-02 10:00:00'), (2, '2019-03-15 10:00:00');
INSERT INTO events VALUES (1, '2019-03-10 20:00:00'), (2, '2019-03-25 01:00:00');
INSERT INTO clicks VALUES (1, '/thé'), (2, '/a;\n'), (7, '/b');
CREATE VIEW buyers AS SELECT u.id, o.total FROM users u JOIN orders o ON o.user_id = u.id;
CREATE VIEW big_buyers AS SELECT id FROM buyers WHERE total > 10;
CREATE TRIGGER free BEFORE INSERT ON orders FOR EACH ROW SET NEW.total = 0;
DELIMITER //
CREATE PROCEDURE tidy() BEGIN
  SET @x = 1;
  DELETE FROM invites;
END//
