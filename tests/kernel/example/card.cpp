#include "card.h"

#include <gtest/gtest.h>

#include <tuple>

#include "standin/control.h"
#include "standin/network.h"

namespace example_test {
namespace {

Card* the_card = nullptr;

template <class Object>
const std::remove_pointer_t<decltype(Object::Dispatch)>* table_for();

// What the consumer holds. It is freed with its close, so a later use or event trips the sanitizer.
template <class Object>
struct Shell : Object {
  Shell() : Object{.Dispatch = table_for<Object>()} { ++the_card->objects; }
  ~Shell() { --the_card->objects; }
  static Shell& of(void* self) { return *static_cast<Shell*>(self); }

  Object* inner = nullptr;
  std::function<void(NTSTATUS, NDK_CONNECTOR*)> on_event;
  bool is_closing = false;
};

template <class Other>
Other inner_of(Other other) {
  return other;
}
template <class Object>
requires requires(Object object) { object.Dispatch; }
Object* inner_of(Object* object) {
  EXPECT_FALSE(Shell<Object>::of(object).is_closing);
  return Shell<Object>::of(object).inner;
}

template <auto kCall, class Object, class... Arguments>
auto pass_on(Object* object, Arguments... arguments) {
  Object* const inner = inner_of(object);
  return (inner->Dispatch->*kCall)(inner, inner_of(arguments)...);
}

// A call that has pended.
class Debt {
 public:
  explicit Debt(std::function<void(NTSTATUS)> pay) : pay_{std::move(pay)} { ++the_card->pended; }

  static void on_done(void* self, NTSTATUS status) {
    the_card->later([=] { static_cast<Debt*>(self)->pay(status); });
  }
  static void on_closed(void* self) { on_done(self, STATUS_SUCCESS); }

  // `status` is what the provider returned.
  NTSTATUS pend(NTSTATUS status, bool may_hasten = true) {
    if (status == STATUS_PENDING) return status;
    if (may_hasten && the_card->is_hasty) {
      const standin::AtDispatchLevel raised;
      pay(status);
    } else {
      on_done(this, status);
    }
    return STATUS_PENDING;
  }

 private:
  void pay(NTSTATUS status) {
    pay_(status);
    ++the_card->completed;
    delete this;
  }

  std::function<void(NTSTATUS)> pay_;
};

// The last two arguments are the callback and its context.
template <auto kCall, class Object, class... Arguments>
NTSTATUS request(Object* object, Arguments... arguments) {
  constexpr std::size_t kCount = sizeof...(arguments);
  std::tuple all{arguments...};
  auto& done = std::get<kCount - 2>(all);
  auto& context = std::get<kCount - 1>(all);
  auto* const debt = new Debt{std::bind_front(done, context)};
  done = Debt::on_done;
  context = debt;
  return debt->pend(std::apply([&](auto... each) { return pass_on<kCall>(object, each...); }, all));
}

// The provider's own creations never pend.
template <auto kCall, class Object, class Parent, class... Arguments>
NTSTATUS create(Shell<Object>* shell, NDK_FN_CREATE_COMPLETION done, void* context, Parent* parent,
                Arguments... arguments) {
  auto* const debt = new Debt{[=](NTSTATUS status) {
    if (NT_SUCCESS(status)) return done(context, status, &shell->Header);
    delete shell;
    done(context, status, nullptr);
  }};
  return debt->pend(pass_on<kCall>(parent, arguments..., nullptr, nullptr, &shell->inner));
}

template <auto kCall, class Object>
NTSTATUS close_shell(NDK_OBJECT_HEADER* object, NDK_FN_CLOSE_COMPLETION done, void* context) {
  Shell<Object>* const shell = &Shell<Object>::of(object);
  EXPECT_FALSE(std::exchange(shell->is_closing, true));
  auto* const debt = new Debt{[=](NTSTATUS) {
    delete shell;
    done(context);
  }};
  Object* const inner = shell->inner;
  return debt->pend((inner->Dispatch->*kCall)(&inner->Header, Debt::on_closed, debt), false);
}

void on_notification(void* cq, NTSTATUS status) {
  the_card->later([=] { Shell<NDK_CQ>::of(cq).on_event(status, nullptr); });
}

void on_request(void* listener, NDK_CONNECTOR* inner) {
  auto* const shell = new Shell<NDK_CONNECTOR>;
  shell->inner = inner;
  the_card->later([=] { Shell<NDK_LISTENER>::of(listener).on_event(STATUS_SUCCESS, shell); });
}

void on_peer_left(void* connector) {
  the_card->later([=] { Shell<NDK_CONNECTOR>::of(connector).on_event(STATUS_SUCCESS, nullptr); });
}

NTSTATUS create_cq(NDK_ADAPTER* adapter, ULONG depth, NDK_FN_CQ_NOTIFICATION_CALLBACK notify,
                   void* notify_context, GROUP_AFFINITY* affinity, NDK_FN_CREATE_COMPLETION done,
                   void* context, NDK_CQ**) {
  auto* const shell = new Shell<NDK_CQ>;
  shell->on_event = [=](NTSTATUS status, NDK_CONNECTOR*) { notify(notify_context, status); };
  return create<&NDK_ADAPTER_DISPATCH::NdkCreateCq>(
      shell, done, context, adapter, depth, on_notification, static_cast<void*>(shell), affinity);
}

NTSTATUS create_listener(NDK_ADAPTER* adapter, NDK_FN_CONNECT_EVENT_CALLBACK tell,
                         void* tell_context, NDK_FN_CREATE_COMPLETION done, void* context,
                         NDK_LISTENER**) {
  auto* const shell = new Shell<NDK_LISTENER>;
  shell->on_event = [=](NTSTATUS, NDK_CONNECTOR* connector) { tell(tell_context, connector); };
  return create<&NDK_ADAPTER_DISPATCH::NdkCreateListener>(shell, done, context, adapter, on_request,
                                                          static_cast<void*>(shell));
}

template <auto kCall, class Object>
NTSTATUS create_plain(NDK_ADAPTER* adapter, NDK_FN_CREATE_COMPLETION done, void* context,
                      Object**) {
  return create<kCall>(new Shell<Object>, done, context, adapter);
}

NTSTATUS create_mr(NDK_PD* pd, BOOLEAN fast, NDK_FN_CREATE_COMPLETION done, void* context,
                   NDK_MR**) {
  return create<&NDK_PD_DISPATCH::NdkCreateMr>(new Shell<NDK_MR>, done, context, pd, fast);
}

NTSTATUS create_qp(NDK_PD* pd, NDK_CQ* receive_cq, NDK_CQ* send_cq, void* qp_context,
                   ULONG receive_depth, ULONG send_depth, ULONG receive_sges, ULONG send_sges,
                   ULONG inline_bytes, NDK_FN_CREATE_COMPLETION done, void* context, NDK_QP**) {
  return create<&NDK_PD_DISPATCH::NdkCreateQp>(new Shell<NDK_QP>, done, context, pd, receive_cq,
                                               send_cq, qp_context, receive_depth, send_depth,
                                               receive_sges, send_sges, inline_bytes);
}

NTSTATUS complete_connect(NDK_CONNECTOR* connector, NDK_FN_DISCONNECT_EVENT_CALLBACK tell,
                          void* tell_context, NDK_FN_REQUEST_COMPLETION done, void* context) {
  Shell<NDK_CONNECTOR>::of(connector).on_event = [=](auto...) { tell(tell_context); };
  return request<&NDK_CONNECTOR_DISPATCH::NdkCompleteConnect>(
      connector, on_peer_left, static_cast<void*>(connector), done, context);
}

NTSTATUS accept_request(NDK_CONNECTOR* connector, NDK_QP* qp, ULONG reads_in, ULONG reads_out,
                        void* data, ULONG data_bytes, NDK_FN_DISCONNECT_EVENT_CALLBACK tell,
                        void* tell_context, NDK_FN_REQUEST_COMPLETION done, void* context) {
  Shell<NDK_CONNECTOR>::of(connector).on_event = [=](auto...) { tell(tell_context); };
  return request<&NDK_CONNECTOR_DISPATCH::NdkAccept>(connector, qp, reads_in, reads_out, data,
                                                     data_bytes, on_peer_left,
                                                     static_cast<void*>(connector), done, context);
}

// Its arguments are deduced from the table's entry.
template <auto kCall>
constexpr auto kPassed =
    [](auto* object, auto... arguments) { return pass_on<kCall>(object, arguments...); };
template <auto kCall>
constexpr auto kPended =
    [](auto* object, auto... arguments) { return request<kCall>(object, arguments...); };

template <class Object>
const std::remove_pointer_t<decltype(Object::Dispatch)>* table_for() {
  using Table = std::remove_const_t<std::remove_pointer_t<decltype(Object::Dispatch)>>;
  static const Table table = []() -> Table {
    if constexpr (std::is_same_v<Object, NDK_ADAPTER>) {
      return {.NdkCreateCq = create_cq,
              .NdkCreatePd = create_plain<&Table::NdkCreatePd>,
              .NdkCreateConnector = create_plain<&Table::NdkCreateConnector>,
              .NdkCreateListener = create_listener};
    } else if constexpr (std::is_same_v<Object, NDK_PD>) {
      return {.NdkClosePd = close_shell<&Table::NdkClosePd, Object>,
              .NdkCreateMr = create_mr,
              .NdkCreateQp = create_qp};
    } else if constexpr (std::is_same_v<Object, NDK_CQ>) {
      return {.NdkCloseCq = close_shell<&Table::NdkCloseCq, Object>,
              .NdkArmCq = kPassed<&Table::NdkArmCq>,
              .NdkGetCqResults = kPassed<&Table::NdkGetCqResults>};
    } else if constexpr (std::is_same_v<Object, NDK_MR>) {
      return {.NdkCloseMr = close_shell<&Table::NdkCloseMr, Object>,
              .NdkRegisterMr = kPended<&Table::NdkRegisterMr>,
              .NdkDeregisterMr = kPended<&Table::NdkDeregisterMr>,
              .NdkGetRemoteTokenFromMr = kPassed<&Table::NdkGetRemoteTokenFromMr>,
              .NdkGetLocalTokenFromMr = kPassed<&Table::NdkGetLocalTokenFromMr>};
    } else if constexpr (std::is_same_v<Object, NDK_QP>) {
      return {.NdkCloseQp = close_shell<&Table::NdkCloseQp, Object>,
              .NdkSend = kPassed<&Table::NdkSend>,
              .NdkReceive = kPassed<&Table::NdkReceive>,
              .NdkRead = kPassed<&Table::NdkRead>,
              .NdkWrite = kPassed<&Table::NdkWrite>};
    } else if constexpr (std::is_same_v<Object, NDK_CONNECTOR>) {
      return {.NdkCloseConnector = close_shell<&Table::NdkCloseConnector, Object>,
              .NdkConnect = kPended<&Table::NdkConnect>,
              .NdkCompleteConnect = complete_connect,
              .NdkAccept = accept_request,
              .NdkReject = kPassed<&Table::NdkReject>,
              .NdkDisconnect = kPended<&Table::NdkDisconnect>};
    } else {
      return {.NdkCloseListener = close_shell<&Table::NdkCloseListener, Object>,
              .NdkListen = kPended<&Table::NdkListen>};
    }
  }();
  return &table;
}

NTSTATUS open_card(PWSK_CLIENT, NDK_VERSION version, ULONG interface_index, NDK_ADAPTER** adapter) {
  EXPECT_EQ(KeGetCurrentIrql(), PASSIVE_LEVEL);
  EXPECT_EQ(version.Major, 1);
  if (interface_index != Card::kInterface) return STATUS_NOT_FOUND;
  NDK_ADAPTER* inner = nullptr;
  const NTSTATUS status = the_card->provider.open_adapter(interface_index, &inner);
  if (!NT_SUCCESS(status)) return status;
  auto* const shell = new Shell<NDK_ADAPTER>;
  shell->inner = inner;
  *adapter = shell;
  ++the_card->adapters;
  return STATUS_SUCCESS;
}

// Unlike ours, a card frees nothing for its consumer.
void close_card(PWSK_CLIENT, NDK_ADAPTER* adapter) {
  EXPECT_EQ(KeGetCurrentIrql(), PASSIVE_LEVEL);
  the_card->provider.close_adapter(inner_of(adapter));
  the_card->drain();
  delete &Shell<NDK_ADAPTER>::of(adapter);
  --the_card->adapters;
}

}  // namespace

Card::Card(anyverbs::ndk::Provider& engine, bool hasty) : provider{engine}, is_hasty{hasty} {
  static constexpr WSK_PROVIDER_NDK_DISPATCH kDispatch{open_card, close_card};
  the_card = this;
  standin::set_ndk_dispatch(&kDispatch);
}

Card::~Card() {
  EXPECT_EQ(objects, 0);
  EXPECT_EQ(completed, pended);
  standin::set_ndk_dispatch(nullptr);
  later([this] { stopping_ = true; });
  thread_.join();
  the_card = nullptr;
}

void Card::later(std::function<void()> callback) {
  const std::lock_guard lock{mutex_};
  callbacks_.push_back(std::move(callback));
  changed_.notify_all();
}

void Card::drain() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return callbacks_.empty(); });
}

void Card::run() {
  for (std::unique_lock lock{mutex_}; !stopping_; changed_.notify_all()) {
    changed_.wait(lock, [this] { return !callbacks_.empty(); });
    const std::function<void()> callback = std::move(callbacks_.front());
    lock.unlock();
    {
      const standin::AtDispatchLevel raised;
      callback();
    }
    lock.lock();
    callbacks_.pop_front();
  }
}

}  // namespace example_test
