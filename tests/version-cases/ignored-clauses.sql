-- MySQL 5.7 ignores a CHECK wherever it stands, and the direction of a key part.
-- Right: equal
-- Servers: 5.7:8.4 5.7:mariadb
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS c_ignored_clauses;
CREATE DATABASE c_ignored_clauses CHARACTER SET utf8mb4;
USE c_ignored_clauses;
CREATE TABLE t (CHECK (k < 0), k INT PRIMARY KEY, v INT CHECK (v > w), w INT, body TEXT,
  CONSTRAINT positive CHECK (w > 0), FULLTEXT KEY (body DESC), KEY (v DESC, w ASC));
CREATE TABLE u (k INT PRIMARY KEY, CONSTRAINT positive CHECK (k > 0));
INSERT INTO t VALUES (1, -2, -1, 'a'); INSERT INTO u VALUES (-1);
ALTER TABLE t ADD CHECK (v > 0);
ALTER TABLE t ADD x INT DEFAULT 0 CHECK (x > 1) AFTER v, ADD CONSTRAINT small CHECK (k > 5);
ALTER TABLE t CHANGE w z INT;
ALTER TABLE t DROP v;
INSERT INTO t VALUES (2, 0, 0, 'b');
