-- The target logs statements, makes MyISAM tables and generates primary keys by default.
-- Right: equal
-- Target: binlog_format=STATEMENT default_storage_engine=MyISAM sql_generate_invisible_primary_key=1
SET NAMES utf8mb4;
DROP DATABASE IF EXISTS c_target_policies;
CREATE DATABASE c_target_policies CHARACTER SET utf8mb4;
USE c_target_policies;
CREATE TABLE bare (v INT);
CREATE TABLE keyed (k INT PRIMARY KEY);
INSERT INTO bare VALUES (1), (1); INSERT INTO keyed VALUES (1);
DELETE FROM bare LIMIT 1;
