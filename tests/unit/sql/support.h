/* What the tests of lib/sql share. */
#pragma once
#include "lib/base/error.h"
#include "lib/sql/definition/table_def.h"
#include "tests/unit/unit.h"

/* MySQL 8.4 and MariaDB 10.11, in the schema d. */
extern const SqlContext MYSQL, MARIADB;
/* Puts every table in the schema R, and adds _r to names that start with t. */
extern const Router ROUTER;

/* Fails the test if sql cannot be parsed. */
Statement *parsed(const char *sql, const SqlContext *context);
/* Checks the code and a part of the text, and clears *error. */
void assert_error(GError **error, ErrorCode code, const char *part);
/* count copies of text, with any # replaced by the copy's number. */
void append_repeated(GString *out, const char *text, unsigned count);
