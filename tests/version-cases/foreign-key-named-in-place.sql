-- Servers: 5.7:8.4
-- Right: equal
CREATE DATABASE c_fk_names;
USE c_fk_names;
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, a INT, b INT, c INT);
SET foreign_key_checks = 0;
ALTER TABLE child ADD FOREIGN KEY to_a (a) REFERENCES parent (id), ADD note INT;
ALTER TABLE child ADD FOREIGN KEY to_b (b) REFERENCES parent (id), ALGORITHM = COPY;
SET foreign_key_checks = 1;
ALTER TABLE child ADD FOREIGN KEY to_c (c) REFERENCES parent (id);
ALTER TABLE child DROP FOREIGN KEY to_a, DROP FOREIGN KEY child_ibfk_1;
ALTER TABLE child DROP FOREIGN KEY child_ibfk_2, DROP INDEX to_a;
