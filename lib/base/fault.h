/* Named places where a test build can be made to crash.
 * With SLUICE_FAULT=NAME or NAME:N in its environment, a test build kills itself with SIGKILL the
 * first or Nth time that it reaches NAME. Other builds contain none of this. */
#pragma once

#ifdef SLUICE_FAULT_POINTS
void fault_point(const char *name);
#else
#define fault_point(name) ((void)0)
#endif
