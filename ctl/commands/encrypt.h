/* Encrypt and -encrypt, which keep their password from other users' eyes.
 */
#pragma once
#include "ctl/session/session.h"

/* DM 1.0's -encrypt, which needs no master. The reply is the text alone. */
json_t *encrypt_alone(CtlSession *session, const char *argument, GError **error);
/* Overwrites the password among a command line's words, if there is one. */
void encrypt_blank_password(char *const *words);
