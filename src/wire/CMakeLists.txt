anyverbs_layer(wire FREESTANDING USES anyverbs_base
  SOURCES crc32.cpp crc32_aarch64.cpp crc32_avx2.cpp crc32_avx512.cpp crc32_pclmul.cpp icrc.cpp
          network_header.cpp packet.cpp)
if(MINGW)
  # GCC spills AVX registers as if the stack were aligned for them, which on Windows it is not.
  set_source_files_properties(crc32_avx2.cpp crc32_avx512.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-lto;-Wa,-muse-unaligned-vector-move")
endif()
# Each CRC kernel is compiled for an instruction set of its own.
set_target_properties(anyverbs_wire PROPERTIES UNITY_BUILD OFF)
