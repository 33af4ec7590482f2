-- A tool library with the features of a typical application's schema. Every server takes this text.
SET NAMES utf8mb4;
CREATE DATABASE shop;
USE shop;
CREATE TABLE depot (
  id SMALLINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, name VARCHAR(40) NOT NULL UNIQUE,
  place GEOMETRY NOT NULL, keeper INT UNSIGNED, SPATIAL KEY (place));
CREATE TABLE member (
  id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, depot SMALLINT UNSIGNED NOT NULL,
  email VARCHAR(80) NOT NULL UNIQUE, surname VARCHAR(40) CHARSET latin1 NOT NULL, photo BLOB,
  active BOOLEAN NOT NULL DEFAULT TRUE, joined DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  changed TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  CONSTRAINT member_depot FOREIGN KEY (depot) REFERENCES depot (id) ON UPDATE CASCADE);
ALTER TABLE depot ADD CONSTRAINT depot_keeper FOREIGN KEY (keeper) REFERENCES member (id)
  ON DELETE SET NULL;
CREATE TABLE tool (
  id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, title VARCHAR(100) NOT NULL, blurb TEXT, built YEAR,
  fee DECIMAL(5, 2) NOT NULL DEFAULT 1.50, state ENUM('new', 'worn', 'broken') DEFAULT 'new',
  extras SET('case', 'manual', 'battery'), KEY (title));
CREATE TABLE tool_text (id INT UNSIGNED PRIMARY KEY, title VARCHAR(100) NOT NULL, blurb TEXT,
  FULLTEXT KEY words (title, blurb));
CREATE TABLE loan (
  id BIGINT AUTO_INCREMENT PRIMARY KEY, member INT UNSIGNED NOT NULL, tool INT UNSIGNED NOT NULL,
  lent DATETIME NOT NULL, returned DATETIME, UNIQUE KEY once (lent, tool, member),
  CONSTRAINT loan_member FOREIGN KEY (member) REFERENCES member (id) ON DELETE CASCADE,
  CONSTRAINT loan_tool FOREIGN KEY (tool) REFERENCES tool (id));

CREATE TRIGGER tool_added AFTER INSERT ON tool FOR EACH ROW
  INSERT INTO tool_text VALUES (NEW.id, NEW.title, NEW.blurb);
CREATE TRIGGER tool_changed AFTER UPDATE ON tool FOR EACH ROW
  UPDATE tool_text SET title = NEW.title, blurb = NEW.blurb WHERE id = NEW.id;
CREATE FUNCTION is_out(wanted INT) RETURNS BOOLEAN READS SQL DATA
  RETURN EXISTS (SELECT 1 FROM loan WHERE tool = wanted AND returned IS NULL);
CREATE PROCEDURE lend(who INT, what INT)
  INSERT INTO loan (member, tool, lent) VALUES (who, what, NOW());
CREATE SQL SECURITY INVOKER VIEW borrowers AS
  SELECT t.title, GROUP_CONCAT(m.email ORDER BY m.email SEPARATOR ', ') AS emails
  FROM tool t JOIN loan l ON l.tool = t.id JOIN member m ON m.id = l.member GROUP BY t.title;

INSERT INTO depot (name, place) VALUES ('North', POINT(1, 2)), ('Süd', POINT(3, 4));
INSERT INTO member (depot, email, surname, photo) VALUES
  (1, 'a@example.com', 'Müller', x'00ff'), (2, 'b@example.com', 'Ångström', NULL),
  (2, 'c@example.com', 'Okoro', '');
UPDATE depot SET keeper = id + 1;
INSERT INTO tool (title, blurb, built, extras) VALUES
  ('Drill', 'Makes holes 🕳', 2019, 'case,battery'), ('Saw', NULL, 1999, '');
CALL lend(1, 1);
CALL lend(3, 2);
