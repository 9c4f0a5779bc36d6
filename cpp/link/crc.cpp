#include "link/crc.hpp"

#include <array>
#include <cstring>

namespace hazardctl::hg {
namespace {

constexpr uint32_t kPolynomial = 0x04C11DB7;

// Table k holds what byte k of the register becomes after 32 shifts, so a word costs four independent look-ups.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 4> tables{};
  for (uint32_t k = 0; k < 4; ++k) {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t value = byte << (8 * k);
      for (int bit = 0; bit < 32; ++bit) value = (value << 1U) ^ ((value >> 31U) * kPolynomial);
      tables[k][byte] = value;
    }
  }
  return tables;
}();

}  // namespace

uint32_t crc_of_words(const void* data, size_t words) noexcept {
  const auto* bytes = static_cast<const unsigned char*>(data);
  uint32_t crc = 0xFFFFFFFF;
  for (size_t i = 0; i < words; ++i) {
    uint32_t word = 0;
    std::memcpy(&word, bytes + i * sizeof word, sizeof word);
    word ^= crc;
    crc = kTables[0][word & 0xFFU] ^ kTables[1][(word >> 8U) & 0xFFU] ^ kTables[2][(word >> 16U) & 0xFFU] ^
          kTables[3][word >> 24U];
  }
  return crc;
}

}  // namespace hazardctl::hg
