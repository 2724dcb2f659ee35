#ifdef _WIN32
#include <ws2def.h>
#else
#include_next <ws2ipdef.h>
#endif
