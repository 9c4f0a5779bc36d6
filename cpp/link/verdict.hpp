#pragma once

#include <cstdint>

namespace hazardctl {

enum class Verdict : uint8_t { kAccepted, kBadCrc, kNotFinite, kWrongMode };

// The messages that have reached one end of the link, by verdict.
struct LinkCounts {
  int64_t accepted = 0;
  int64_t bad_crc = 0;
  int64_t not_finite = 0;
  int64_t wrong_mode = 0;
};

}  // namespace hazardctl
