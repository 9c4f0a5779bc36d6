#pragma once

#include <array>
#include <cstdint>

namespace hazardctl {

// Durations in fixed bins, each at most 1.6 % wide, up to 2 s. Never allocates. For one thread at a time.
class Histogram {
 public:
  // A negative duration counts as zero.
  void record(int64_t duration_ns) noexcept;

  int64_t count() const noexcept { return count_; }
  int64_t max_ns() const noexcept { return max_ns_; }

  // `percent` runs from 0 to 100. Gives the bin's upper edge, so it never flatters; 0 when empty.
  int64_t percentile_ns(double percent) const noexcept;

 private:
  static constexpr int kOctaveBits = 6;
  static constexpr int kBinsPerOctave = 1U << unsigned{kOctaveBits};
  static constexpr int kRangeBits = 31;
  static constexpr int kBins = (kRangeBits - kOctaveBits + 1) * kBinsPerOctave;

  static int bin_of(int64_t duration_ns) noexcept;
  static int64_t upper_edge_ns(int bin) noexcept;

  std::array<int64_t, kBins> bins_{};
  int64_t count_ = 0;
  int64_t max_ns_ = 0;
};

}  // namespace hazardctl
