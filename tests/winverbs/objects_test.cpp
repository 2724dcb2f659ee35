// Devices, lifetimes and bad arguments.
#include "fixture.h"

extern "C" HRESULT count_devices_in_c(SIZE_T* count);

namespace winverbs_tests {
namespace {

HRESULT can_unload() {
  const FARPROC found = GetProcAddress(GetModuleHandleW(L"winverbs.dll"), "DllCanUnloadNow");
  return reinterpret_cast<HRESULT (*)()>(reinterpret_cast<void (*)()>(found))();
}

struct Foreign final : IUnknown {
  HRESULT QueryInterface(REFIID, void**) override { return E_NOINTERFACE; }
  ULONG AddRef() override { return 1; }
  ULONG Release() override { return 1; }
};

template <class Interface>
Interface* posing_as(IUnknown* object) {
  return reinterpret_cast<Interface*>(object);
}

TEST_F(WinVerbs, ListsItsDevicesToCAndCpp) {
  SIZE_T bytes = 0;
  ASSERT_OK(provider->QueryDeviceList(nullptr, &bytes));
  SIZE_T count = 0;
  ASSERT_OK(count_devices_in_c(&count));
  EXPECT_EQ(count * sizeof(NET64), bytes);

  std::array<NET64, 2> guids{};
  bytes = sizeof(NET64) + 1;
  ASSERT_OK(provider->QueryDeviceList(guids.data(), &bytes));
  EXPECT_EQ(guids, (std::array<NET64, 2>{place.DeviceGuid, 0}));
  WV_DEVICE_ATTRIBUTES found{};
  ASSERT_OK(provider->QueryDevice(guids[0], &found));
  EXPECT_EQ(found.NodeGuid, guids[0]);
  EXPECT_EQ(found.AtomicCapability == WvAtomicNone, is_netdirect());
  EXPECT_EQ(found.MaxMulticast == 0, is_netdirect());
}

TEST_F(WinVerbs, DescribesItsPort) {
  WV_PORT_ATTRIBUTES port{};
  ASSERT_OK(device->QueryPort(1, &port));
  EXPECT_EQ(port.State, WvPortActive);
  EXPECT_EQ(port.Lid, htons(1));
  EXPECT_GE(port.ActiveMtu, 256U);

  WV_GID gid{};
  DWORD index = 9;
  ASSERT_OK(device->QueryGid(1, 0, &gid));
  EXPECT_EQ(std::memcmp(&gid.Raw[12], &loopback.Sin.sin_addr, 4), 0);
  EXPECT_OK(device->FindGid(1, &gid, &index));
  EXPECT_EQ(index, 0U);
  gid.Raw[0] = 1;
  EXPECT_EQ(device->FindGid(1, &gid, &index), WV_INVALID_ADDRESS);
  EXPECT_EQ(device->QueryGid(1, port.GidTableLength, &gid), WV_INVALID_PARAMETER_2);

  NET16 pkey = 0;
  UINT16 pkey_index = 9;
  EXPECT_OK(device->QueryPkey(1, 0, &pkey));
  EXPECT_EQ(pkey, place.Pkey);
  EXPECT_OK(device->FindPkey(1, pkey, &pkey_index));
  EXPECT_EQ(pkey_index, 0);
  EXPECT_EQ(device->QueryPort(2, &port), WV_INVALID_PARAMETER_1);
}

TEST_F(WinVerbs, GrantsTheInlineSizeThatItAdvertises) {
  WV_QP_CREATE shape = client.shape(WvQpTypeRc);
  shape.MaxInlineSend = limits.MaxInlineSend;
  ASSERT_OK(domain->CreateConnectQueuePair(&shape, into(client.pair)));
  const WV_QP_ATTRIBUTES made = attributes_of(*client.pair);
  EXPECT_GE(made.MaxInlineSend, limits.MaxInlineSend);
  EXPECT_EQ(made.pPd, domain.get());
  EXPECT_EQ(made.pSendCq, client.queue.get());
  EXPECT_EQ(made.QpState, WvQpStateReset);
}

TEST_F(WinVerbs, AnswersToItsOwnInterfacesAndTheirBases) {
  Held<IWVQueuePair> base;
  Held<IUnknown> other;
  EXPECT_OK(client.pair->QueryInterface(IID_IWVQueuePair, into(base)));
  EXPECT_EQ(base.get(), client.pair.get());
  EXPECT_OK(client.endpoint->QueryInterface(IID_IWVEndpoint, into(other)));
  EXPECT_OK(client.queue->QueryInterface(IID_IWVOverlapped, into(other)));
  EXPECT_EQ(client.pair->QueryInterface(IID_IWVDatagramQueuePair, into(other)), E_NOINTERFACE);
  EXPECT_EQ(WvGetObject(IID_IWVDevice, into(other)), E_NOINTERFACE);
}

TEST_F(WinVerbs, ObjectsMayBeReleasedParentsFirst) {
  ASSERT_NO_FATAL_FAILURE(connect());
  provider.reset();
  device.reset();
  domain.reset();
  listener.reset();
  expect_delivery();
  for (Side* const side : {&client, &server}) {
    side->queue.reset();
    side->pair.reset();
    EXPECT_EQ(can_unload(), S_FALSE);
    side->endpoint.reset();
  }
  EXPECT_EQ(can_unload(), S_OK);
}

TEST_F(WinVerbs, RefusesNullForeignAndMistakenInterfaces) {
  ASSERT_NO_FATAL_FAILURE(listen());
  Foreign foreign;
  WV_CONNECT_PARAM asked = offer();
  NET32 rkey = 0;
  for (IUnknown* const bad : std::array<IUnknown*, 3>{nullptr, &foreign, device.get()}) {
    WV_QP_CREATE shape = client.shape(WvQpTypeRc);
    shape.pReceiveCq = posing_as<IWVCompletionQueue>(bad);
    Held<IWVConnectQueuePair> made;
    EXPECT_EQ(domain->CreateConnectQueuePair(&shape, into(made)), WV_INVALID_HANDLE);
    EXPECT_EQ(made, nullptr);
    auto* const pair = posing_as<IWVConnectQueuePair>(bad);
    EXPECT_EQ(client.endpoint->Connect(pair, &service.Sa, &asked, &first), WV_INVALID_HANDLE);
    EXPECT_EQ(server.endpoint->Accept(pair, &asked, &first), WV_INVALID_HANDLE);
    EXPECT_EQ(listener->GetRequest(posing_as<IWVConnectEndpoint>(bad), &first), WV_INVALID_HANDLE);
    EXPECT_EQ(client.pair->BindMemoryWindow(posing_as<IWVMemoryWindow>(bad), 0, client.keys.Lkey, 0,
                                            0, nullptr, 0, &rkey),
              WV_INVALID_HANDLE);
  }
}

TEST_F(WinVerbs, RefusesBadArguments) {
  Held<IWVDevice> other;
  EXPECT_EQ(provider->OpenDevice(~place.DeviceGuid, into(other)), WV_NOT_FOUND);
  EXPECT_EQ(provider->OpenDevice(place.DeviceGuid, nullptr), WV_INVALID_PARAMETER);
  const WV_SOCKADDR nobody{};
  EXPECT_EQ(provider->TranslateAddress(&nobody.Sa, &place), WV_INVALID_ADDRESS);
  EXPECT_EQ(client.endpoint->BindAddress(nullptr), WV_INVALID_ADDRESS);

  SIZE_T entries = limits.MaxCqEntries + 1;
  Held<IWVCompletionQueue> queue;
  EXPECT_EQ(device->CreateCompletionQueue(&entries, into(queue)), WV_INVALID_PARAMETER);
  Held<IWVConnectQueuePair> pair;
  WV_QP_CREATE shape = client.shape(WvQpTypeUd);
  EXPECT_EQ(domain->CreateConnectQueuePair(&shape, into(pair)), WV_INVALID_PARAMETER);
  shape = client.shape(WvQpTypeRc);
  shape.SendDepth = (SIZE_T{1} << 32) + 1;
  EXPECT_EQ(domain->CreateConnectQueuePair(&shape, into(pair)), WV_INVALID_PARAMETER);

  WV_SGE room = client.part(0, 8);
  EXPECT_EQ(client.pair->PostReceive(0, nullptr, 1), WV_INVALID_PARAMETER);
  EXPECT_EQ(client.pair->PostReceive(0, &room, (SIZE_T{1} << 32) + 1), WV_INVALID_PARAMETER);
  EXPECT_EQ(client.pair->Query(nullptr), WV_INVALID_PARAMETER);
  WV_QP_ATTRIBUTES changes{};
  EXPECT_EQ(client.pair->Modify(&changes, WV_QP_ATTR_ALTERNATE_AV, nullptr), WV_NOT_SUPPORTED);

  EXPECT_OK(domain->DeregisterMemory(client.keys.Lkey, nullptr));
  EXPECT_EQ(domain->DeregisterMemory(client.keys.Lkey, nullptr), WV_INVALID_HANDLE);
  EXPECT_EQ(domain->RegisterMemory(&room, 8, 0x100, nullptr, &client.keys), WV_INVALID_PARAMETER_3);
}

}  // namespace
}  // namespace winverbs_tests
