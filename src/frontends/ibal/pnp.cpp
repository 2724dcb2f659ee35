// Plug and play: tells a program of the adapters or ports that there are, and then of their
// changes.
#include <cerrno>
#include <deque>

#include "adapter.h"

namespace anyverbs::ibal {
namespace {

class Registration final : public Object {
 public:
  static constexpr Kind kKind = Kind::kRegistration;
  static constexpr Status kBadHandle = IB_INVALID_HANDLE;

  explicit Registration(const ib_pnp_req_t& wanted)
      : class_{wanted.pnp_class & IB_PNP_CLASS_MASK}, on_event_{wanted.pfn_pnp_cb} {}

  // Finds what there is to tell at first.
  bool survey(bool tells_of_completion);
  void tell_later() {
    call_back([this] { tell(); });
  }
  // Calls the program for each event that waits. Not under Control.
  void tell();

 private:
  // An adapter, or its one port.
  struct Subject {
    std::shared_ptr<Device> device;
    ib_net64_t ca_guid = 0;
    ib_net64_t guid = 0;
    std::uint16_t lid = 0;
    bool is_active = false;
    bool is_followed = true;
    void* context = nullptr;
    Owned<ibv_pd> domain;  // Netdirect reports a removal only to a device that is in use.
  };
  struct Event {
    Subject* subject = nullptr;
    ib_pnp_event_t type = 0;
    std::shared_ptr<Description> description;
  };

  void note(Subject& subject, ib_pnp_event_t change);
  void on_change(Subject& subject, ibv_event_type type);
  void tell_of(const Event& event);
  void close() override {
    events_.clear();
    for (Subject& subject : subjects_) {
      subject.domain.reset();
      subject.device.reset();
    }
  }

  ib_pnp_class_t class_;
  ib_pfn_pnp_cb_t on_event_;
  ib_pnp_handle_t own_handle_ = nullptr;  // For use without Control.
  std::deque<Subject> subjects_;
  std::deque<Event> events_;
  bool is_telling_ = false;
};

bool Registration::survey(bool tells_of_completion) {
  own_handle_ = as<ib_pnp_handle_t>();
  const bool is_port = class_ == IB_PNP_PORT;
  for (const std::shared_ptr<Device>& device : open_devices()) {
    Subject& subject = subjects_.emplace_back(Subject{
        device, device->guid(), is_port ? device->port_guid() : device->guid(), device->lid()});
    if (!device->on_event([this, &subject](ibv_event_type type) { on_change(subject, type); }))
      return false;
    subject.domain.reset(ibv_alloc_pd(&device->context()));
    subject.is_active = device->port().state == IBV_PORT_ACTIVE;
    note(subject, IB_PNP_EVENT_ADD);
    if (!is_port) continue;
    if (!subject.is_active) {
      note(subject, IB_PNP_EVENT_DOWN);
      continue;
    }
    for (const ib_pnp_event_t step : {IB_PNP_EVENT_INIT, IB_PNP_EVENT_ARMED, IB_PNP_EVENT_ACTIVE})
      note(subject, step);
  }
  if (tells_of_completion) events_.push_back({.type = IB_PNP_REG_COMPLETE});
  return true;
}

void Registration::note(Subject& subject, ib_pnp_event_t change) {
  events_.push_back(
      {&subject, class_ | change,
       change != IB_PNP_EVENT_REMOVE ? std::make_shared<Description>(*subject.device) : nullptr});
}

void Registration::on_change(Subject& subject, ibv_event_type type) {
  if (type == IBV_EVENT_DEVICE_FATAL) {
    note(subject, IB_PNP_EVENT_REMOVE);
  } else if (class_ != IB_PNP_PORT) {
    return;
  } else if (type == IBV_EVENT_GID_CHANGE) {
    note(subject, IB_PNP_EVENT_GID);
    const std::uint16_t lid = subject.device->lid();
    if (std::exchange(subject.lid, lid) != lid) note(subject, IB_PNP_EVENT_LID);
  } else if (type == (subject.is_active ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE)) {
    subject.is_active = !subject.is_active;
    note(subject, subject.is_active ? IB_PNP_EVENT_ACTIVE : IB_PNP_EVENT_DOWN);
  }
  tell_later();
}

// A registration that waits is told on the caller's thread, so two threads can be here.
void Registration::tell() {
  for (bool is_mine = false;; is_mine = true) {
    Event event;
    {
      const Control control;
      if (is_telling_ && !is_mine) return;
      is_telling_ = !events_.empty() && may_call_back();
      if (!is_telling_) return;
      event = std::move(events_.front());
      events_.pop_front();
    }
    tell_of(event);
  }
}

void Registration::tell_of(const Event& event) {
  Subject none;
  Subject& subject = event.subject != nullptr ? *event.subject : none;
  if (!subject.is_followed) return;
  // That of an adapter is the first part of this.
  ib_pnp_port_rec_t record{{.pnp_event = event.type,
                            .h_pnp = own_handle_,
                            .pnp_context = context(),
                            .context = subject.context,
                            .guid = subject.guid,
                            .ca_guid = subject.ca_guid}};
  if (event.description) {
    record.p_ca_attr = &event.description->attributes();
    record.p_port_attr = record.p_ca_attr->p_port_attr;
  }
  const Status status = on_event_(&record.pnp_rec);
  subject.context = record.pnp_rec.context;
  const bool is_declined = (event.type & IB_PNP_EVENT_ADD) != 0 && status != IB_SUCCESS;
  subject.is_followed = !is_declined && (event.type & IB_PNP_EVENT_REMOVE) == 0;
}

}  // namespace
}  // namespace anyverbs::ibal

using namespace anyverbs::ibal;

Status ib_reg_pnp(ib_al_handle_t al, const ib_pnp_req_t* wanted, ib_pnp_handle_t* created) {
  std::shared_ptr<Registration> at_once;
  const Status status = with<Layer>(al, {wanted, created}, [&](Layer& layer) {
    if (wanted->pfn_pnp_cb == nullptr) return refuse_null();
    const ib_pnp_class_t kind = wanted->pnp_class & IB_PNP_CLASS_MASK;
    if (kind != IB_PNP_CA && kind != IB_PNP_PORT)
      return refuse(IB_UNSUPPORTED, "only adapters and ports can be watched");
    const auto registration = std::make_shared<Registration>(*wanted);
    Object::adopt(layer, registration, wanted->pnp_context);
    if (!registration->survey((wanted->pnp_class & IB_PNP_FLAG_REG_COMPLETE) != 0)) {
      registration->destroy();
      return fail(ENOMEM, "watch an adapter");
    }
    *created = registration->as<ib_pnp_handle_t>();
    if ((wanted->pnp_class & IB_PNP_FLAG_REG_SYNC) != 0) {
      at_once = registration;
    } else {
      registration->tell_later();
    }
    return IB_SUCCESS;
  });
  if (at_once) at_once->tell();
  return status;
}

Status ib_dereg_pnp(ib_pnp_handle_t pnp, ib_pfn_destroy_cb_t on_destroyed) {
  return Object::dispose<Registration>(pnp, on_destroyed);
}
