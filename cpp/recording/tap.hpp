// The loop's end of a recording. It only copies into a ring, after the tick's command has gone out.
#pragma once

#include <memory>

#include "recording/message_ring.hpp"
#include "recording/records.hpp"

namespace hazardctl {

enum TapChannel : std::uint8_t { kTickChannel = 1, kEstimateChannel, kSnapshotChannel };

// Differs between builds that could lay the controller out differently.
std::string snapshot_layout();

class Tap {
 public:
  static constexpr std::uint64_t kTicksPerSnapshot = 1000;

  // A copy of the controller that is to be tapped shows how much room a snapshot needs.
  Tap(std::shared_ptr<MessageRing> ring, Controller controller);

  // After each tick, which it numbers.
  void add(TickRecord& tick, Controller& controller, std::int64_t start_ns, bool with_estimate) noexcept;

 private:
  template <class Keep>
  void push(TapChannel channel, std::int64_t time_ns, Keep keep) noexcept;

  std::shared_ptr<MessageRing> ring_;
  std::uint32_t snapshot_bytes_;
  std::vector<char> buffer_;
  std::uint64_t ticks_ = 0;
  std::uint64_t snapshot_due_ = kTicksPerSnapshot;
};

}  // namespace hazardctl
