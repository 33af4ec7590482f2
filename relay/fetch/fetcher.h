/* The relay's own thread: decides where to go on, and when to try again. */
#pragma once

/* For pthread_create, with the Relay. Returns once it is closing. */
void *fetcher_run(void *data);
