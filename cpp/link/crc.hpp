#pragma once

#include <cstddef>
#include <cstdint>

namespace hazardctl::hg {

// Unitree's CRC: CRC-32/MPEG-2 fed with 32-bit words, most significant bit first. It is not zlib's.
uint32_t crc_of_words(const void* data, size_t words) noexcept;

// What the message's last field, `crc`, should hold.
template <class Message>
uint32_t crc_of(const Message& message) noexcept {
  return crc_of_words(&message, offsetof(Message, crc) / sizeof(uint32_t));
}

}  // namespace hazardctl::hg
