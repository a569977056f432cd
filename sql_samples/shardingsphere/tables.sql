CREATE TABLE orders (order_id BIGINT, user_id BIGINT, status INT);
CREATE TABLE items (order_id BIGINT, user_id BIGINT, status INT);
CREATE TABLE ledger (id BIGINT, status INT);
CREATE TABLE visits (id BIGINT, status INT);
CREATE TABLE sessions (token VARCHAR(40) COLLATE utf8mb4_bin, status INT);
CREATE TABLE regions (id BIGINT);
CREATE TABLE notes (id BIGINT);
