/* The same as <dat2/udat.h>. */
#include "udat.h"
