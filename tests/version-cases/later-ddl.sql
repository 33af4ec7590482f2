-- DDL that came after MySQL 5.7 goes back to it.
-- Right: equal
-- Servers: 8.4:5.7
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS c_later_ddl;
CREATE DATABASE c_later_ddl CHARACTER SET utf8mb4;
USE c_later_ddl;
CREATE DATABASE c_later_ddl_2 COLLATE utf8mb4_0900_as_cs DEFAULT ENCRYPTION = 'N';
CREATE TABLE parent (k INT PRIMARY KEY, name VARCHAR(20) NOT NULL DEFAULT ('é') COMMENT 'a, b',
  secret INT INVISIBLE, place POINT NOT NULL SRID 0, shapes GEOMCOLLECTION,
  n INT CONSTRAINT positive CHECK (n > 0) NOT NULL, CHECK (k > 0) NOT ENFORCED,
  UNIQUE KEY one (name), KEY hidden (n) INVISIBLE, KEY doubled ((n * 2)), SPATIAL KEY (place))
  CHARSET utf8mb4;
CREATE TABLE child (k INT PRIMARY KEY, parent INT, code CHAR(2) COLLATE utf8mb4_0900_bin,
  CONSTRAINT up FOREIGN KEY (parent) REFERENCES parent (k));
INSERT INTO parent (k, name, place, n) VALUES (1, '😀', POINT(1, 2), 1), (2, '😁', POINT(3, 4), 2);
INSERT INTO child VALUES (1, 1, 'a');
ALTER TABLE parent RENAME COLUMN name TO title, ADD extra INT DEFAULT (-1), ALGORITHM = COPY;
ALTER TABLE child ADD note TEXT, ALGORITHM = INSTANT;
ALTER TABLE parent ALTER INDEX hidden VISIBLE, ALTER secret SET VISIBLE;
ALTER TABLE parent RENAME INDEX doubled TO twice;
DROP INDEX twice ON parent;
ALTER TABLE parent ALTER CHECK positive NOT ENFORCED;
ALTER TABLE parent DROP CONSTRAINT positive, DROP CONSTRAINT one;
ALTER TABLE child DROP CONSTRAINT up;
INSERT INTO parent (k, title, place, n) VALUES (3, '😀', POINT(1, 2), -1);
INSERT INTO child VALUES (2, 99, 'b', 'c');
