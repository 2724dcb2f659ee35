// The card's overlapped calls. Each runs on our own provider, and then takes turns: it finishes at
// once if it can, or it pends although it need not.
#pragma once

#include <networkdirect/ndspi.h>

#include <functional>

namespace anyverbs::test::card {

// The file that the card's client gets, and the one that a wrapped adapter's objects use.
HRESULT create_file(HANDLE* file);
HRESULT create_inner_file(IND2Adapter& wrapped, HANDLE* file);

// Whose turn it is, for one kind of call.
struct Turn {
  unsigned count = 0;
  bool is_quick = true;  // It is worth waiting for.
};

HRESULT run(HANDLE file, OVERLAPPED* overlapped, Turn& turn,
            const std::function<HRESULT(OVERLAPPED*)>& call);
// A packet always says that all is well. Only this has the status.
HRESULT result_of(OVERLAPPED* overlapped, bool wait);

// Ends the calls that pend, and all later ones, with ND_DEVICE_REMOVED.
void remove_adapter();
void restore_adapter();
bool is_removed();

}  // namespace anyverbs::test::card
