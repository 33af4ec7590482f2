/* toml++ for C: hands each value of a file to a sink, parents first. Private to lib/config. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

typedef enum {
    TOML_VALUE_TABLE,
    TOML_VALUE_ARRAY,
    TOML_VALUE_STRING,
    TOML_VALUE_OTHER, /* a number, a boolean or a time, printed anew */
} TomlValueKind;

typedef struct {
    TomlValueKind kind;
    const char *key; /* NULL for the root and in arrays */
    unsigned line;
    const char *text;
    size_t size;
} TomlValue;

typedef struct {
    /* Returns what the value's children get as their parent, or NULL to stop. */
    void *(*add)(void *data, void *parent, const TomlValue *value);
    /* Returns false. The cause quotes no value. */
    bool (*fail)(void *data, unsigned line, const char *cause);
    void *data;
} TomlSink;

#ifdef __cplusplus
extern "C"
#endif
    bool
    toml_walk(const char *text, size_t size, const TomlSink *sink);
