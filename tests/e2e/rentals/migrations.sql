-- A history of migrations on schema.sql, with writes between them.
SET NAMES utf8mb4;
USE shop;
ALTER TABLE member ADD phone VARCHAR(20) AFTER email, ADD KEY by_phone (phone);
UPDATE member SET phone = CONCAT('555-', id);
ALTER TABLE member CONVERT TO CHARACTER SET utf8mb4;
ALTER TABLE tool MODIFY fee DECIMAL(8, 2) NOT NULL DEFAULT 2,
  MODIFY state ENUM('new', 'worn', 'broken', 'lost') DEFAULT 'new';
UPDATE tool SET blurb = 'Cuts wood', state = 'lost' WHERE id = 2;
ALTER TABLE loan ADD days INT AS (DATEDIFF(returned, lent)) VIRTUAL;
UPDATE loan SET returned = lent + INTERVAL 3 DAY WHERE id = 1;
CREATE TABLE payment (id INT AUTO_INCREMENT, paid DATE NOT NULL, amount DECIMAL(6, 2),
  PRIMARY KEY (id, paid), CHECK (amount >= 0))
  PARTITION BY RANGE (YEAR(paid)) (PARTITION old VALUES LESS THAN (2020));
ALTER TABLE payment ADD PARTITION (PARTITION recent VALUES LESS THAN (2040));
INSERT INTO payment (paid, amount) VALUES ('2019-05-05', 1), ('2030-01-01', 2.5);
ALTER TABLE payment DROP PARTITION old;
ALTER TABLE tool CHANGE built made SMALLINT, ADD FULLTEXT KEY by_blurb (blurb);
CREATE TABLE tool_archive LIKE tool;
INSERT INTO tool_archive SELECT * FROM tool;
RENAME TABLE tool_archive TO retired;
ALTER TABLE loan DROP FOREIGN KEY loan_tool;
ALTER TABLE loan ADD CONSTRAINT loan_of FOREIGN KEY (tool) REFERENCES tool (id) ON DELETE CASCADE;
DROP INDEX by_phone ON member;
CREATE OR REPLACE SQL SECURITY INVOKER VIEW borrowers AS SELECT member, COUNT(*) AS loans
  FROM loan GROUP BY member;
INSERT INTO tool (title) VALUES ('Ladder');
CALL lend(2, 3);
UPDATE depot SET id = 9, place = POINT(5, 6) WHERE id = 2;
DELETE FROM member WHERE id = 3;
DELETE FROM tool WHERE id = 1;
