#include "realtime/histogram.hpp"

#include <algorithm>
#include <cmath>

namespace hazardctl {

// Like a float: the leading bit picks the octave, and the bits after it the bin within.
int Histogram::bin_of(int64_t duration_ns) noexcept {
  if (duration_ns < kBinsPerOctave) return static_cast<int>(duration_ns);
  const int shift = 63 - __builtin_clzll(duration_ns) - kOctaveBits;
  const auto mantissa = static_cast<int>(static_cast<uint64_t>(duration_ns) >> static_cast<unsigned>(shift));
  return std::min(shift * kBinsPerOctave + mantissa, kBins - 1);
}

int64_t Histogram::upper_edge_ns(int bin) noexcept {
  const int shift = std::max(bin / kBinsPerOctave - 1, 0);
  const uint64_t mantissa = bin - shift * kBinsPerOctave;
  return static_cast<int64_t>((mantissa + 1) << static_cast<unsigned>(shift)) - 1;
}

void Histogram::record(int64_t duration_ns) noexcept {
  duration_ns = std::max<int64_t>(duration_ns, 0);
  ++bins_[bin_of(duration_ns)];
  ++count_;
  max_ns_ = std::max(max_ns_, duration_ns);
}

int64_t Histogram::percentile_ns(double percent) const noexcept {
  const double rank = std::max(std::ceil(percent * static_cast<double>(count_) / 100), 1.0);
  int64_t seen = 0;
  for (int bin = 0; bin < kBins - 1; ++bin) {
    seen += bins_[bin];
    if (static_cast<double>(seen) >= rank) return std::min(upper_edge_ns(bin), max_ns_);
  }
  return max_ns_;  // The last bin has no upper edge.
}

}  // namespace hazardctl
