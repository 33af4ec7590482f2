/* The files of master/web/assets, which cmake/Embed.cmake compiles in. */
#pragma once

typedef struct {
    const char *name;
    const char *text;
} Asset;

/* Ends with a row whose name is NULL. */
extern const Asset ASSETS[];
