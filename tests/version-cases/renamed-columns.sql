-- MySQL 5.7 renames a column only by defining it again, which must not add to its definition.
-- Right: equal
-- Servers: 8.4:5.7
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS c_renamed_columns;
CREATE DATABASE c_renamed_columns CHARACTER SET utf8mb4;
USE c_renamed_columns;
CREATE TABLE t (k INT PRIMARY KEY, at TIMESTAMP NOT NULL, v INT, asks CHAR(4) DEFAULT 'why?');
INSERT INTO t VALUES (1, '2020-01-01', 1, 'a');
ALTER TABLE t RENAME COLUMN at TO made, ADD code CHAR(2) COLLATE utf8mb4_bin;
SET binlog_row_image = MINIMAL;
UPDATE t SET v = 2;
