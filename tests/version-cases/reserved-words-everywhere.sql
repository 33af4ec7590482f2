-- Names that only the target reserves stand in every place that takes a name.
-- Right: equal
-- Servers: 5.7:8.4 mariadb:8.4
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS c_reserved_words_everywhere;
CREATE DATABASE c_reserved_words_everywhere CHARACTER SET utf8mb4;
USE c_reserved_words_everywhere;
CREATE TABLE system (rank INT PRIMARY KEY, groups VARCHAR(20), empty INT AS (rank + 1) STORED,
  KEY lead (groups(5)), UNIQUE lag (rank, groups));
CREATE TABLE function (row INT, cube INT, CONSTRAINT of FOREIGN KEY (row) REFERENCES system (rank));
CREATE TABLE parts (rank INT) PARTITION BY RANGE (rank) (PARTITION lateral VALUES LESS THAN (9));
INSERT INTO system (rank, groups) VALUES (1, 'a'); INSERT INTO function VALUES (1, 2);
ALTER TABLE function CHANGE cube grouping BIGINT, ADD manual INT AFTER row, ALTER row SET DEFAULT 1;
CREATE INDEX ntile ON function (grouping);
DROP INDEX lead ON system;
ALTER TABLE function DROP FOREIGN KEY of, DROP manual;
ALTER TABLE parts ADD PARTITION (PARTITION qualify VALUES LESS THAN (20));
ALTER TABLE parts DROP PARTITION lateral;
CREATE VIEW ranked AS SELECT rank, COUNT(*) AS dense_rank FROM system GROUP BY rank;
INSERT INTO parts VALUES (10);
