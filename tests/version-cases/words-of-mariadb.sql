-- Names that only MariaDB reserves, beside the same words as MySQL's keywords.
-- Right: equal
-- Servers: 5.7:mariadb 8.4:mariadb
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS c_words_of_mariadb;
CREATE DATABASE c_words_of_mariadb CHARACTER SET utf8mb4;
USE c_words_of_mariadb;
CREATE TABLE t (k INT PRIMARY KEY, offset INT, returning INT, stats_persistent INT, KEY (offset))
  STATS_PERSISTENT = 1 STATS_SAMPLE_PAGES 9;
ALTER TABLE t ADD portion INT AFTER offset, STATS_AUTO_RECALC = DEFAULT;
CREATE VIEW v AS SELECT offset FROM t LIMIT 1 OFFSET 2;
INSERT INTO t VALUES (1, 2, 3, 4, 5);
