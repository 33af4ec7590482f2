-- Names that only MySQL reserves, beside the same words as MariaDB's keywords.
-- Right: equal
-- Servers: mariadb:8.4 mariadb:5.7
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS c_words_of_mysql;
CREATE DATABASE c_words_of_mysql CHARACTER SET utf8mb4;
USE c_words_of_mysql;
CREATE TABLE t (k INT PRIMARY KEY, option INT, virtual INT, get INT, schema INT,
  generated INT GENERATED ALWAYS AS (option + 1) VIRTUAL, stored INT AS (virtual) STORED);
ALTER TABLE t CHANGE schema database INT;
CREATE VIEW v AS SELECT option, DATABASE() AS d FROM t WITH CHECK OPTION;
INSERT INTO t (k, option, virtual) VALUES (1, 2, 3);
