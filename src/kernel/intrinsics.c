/* What Microsoft's compiler builds in, and MinGW leaves to the C runtime. RtlUlongByteSwap and its
 * like expand to these. */
#include <stdlib.h>

unsigned short _byteswap_ushort(unsigned short value) { return __builtin_bswap16(value); }
unsigned long _byteswap_ulong(unsigned long value) { return __builtin_bswap32(value); }
unsigned long long _byteswap_uint64(unsigned long long value) { return __builtin_bswap64(value); }
