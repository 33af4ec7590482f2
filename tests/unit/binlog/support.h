/* The captured binlogs, and bytes and events written by hand. */
#pragma once
#include "tests/unit/unit.h"

#include "lib/base/error.h"
#include "lib/binlog/event.h"

extern const char *const FIXTURE_NAMES[5];

typedef struct {
    char *bytes;
    char **expected; /* lines */
    GArray *events;  /* Event, with checksums verified */
} Fixture;

Fixture *fixture_load(const char *name);
void fixture_free(Fixture *fixture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fixture, fixture_free)
const Event *fixture_event(const Fixture *fixture, unsigned index);
/* The first event of the type whose body holds the text. */
const Event *fixture_find(const Fixture *fixture, uint8_t type, const char *text);
/* The expected lines that start with the word, without it. */
char *fixture_expected(const Fixture *fixture, const char *word);

#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)
#define assert_slice(slice, text) assert_true(slice_equal(slice, slice_of_string(text)))

/* From MySQL 8.4. It has no header, so `raw` is of no use. */
Event event_of(uint8_t type, Slice body);
/* Asserts that the call failed as given, and clears the error. */
void expect_error(bool succeeded, GError **error, ErrorCode code, const char *text);
