// The library of `anyverbs run --sockets` defines these, to keep our descriptors from a program
// that does not know of them. Without it they are null.
#pragma once

extern "C" {

// Returns the number that the descriptor has from now on.
[[gnu::weak, gnu::visibility("default")]] int anyverbs_guard_descriptor(int descriptor);
// Just before it is closed.
[[gnu::weak, gnu::visibility("default")]] void anyverbs_unguard_descriptor(int descriptor);
}
