// The controller's third driver: recorded ticks.
#pragma once

#include <string_view>

#include "gait/floor_snapshot.hpp"
#include "recording/records.hpp"

namespace hazardctl {

class Replayer {
 public:
  // With `same_networks`, one that failed or was late in the recording is so again. An output within `tolerance` of
  // the recorded one gives way to it: in open loop, nothing would damp a difference that the last action feeds back.
  Replayer(const Policy& policy, const std::optional<Policy>& fallback, const Rules& rules, bool same_networks,
           double tolerance);

  // False, with nothing changed, for a snapshot that does not fit this policy.
  bool resume(std::string_view snapshot);

  // Replaces the record's outcome.
  void tick(TickRecord& record, const FloorSnapshot& floor);
  double largest_forgiven() const { return script_->largest_forgiven; }  // Among the networks' outputs.

 private:
  struct Script {
    Reply recorded;
    bool same_networks;
    double tolerance;
    double largest_forgiven = 0;
  };
  class Network;

  Policy scripted(Policy policy) const;

  std::shared_ptr<Script> script_;
  Controller controller_;
};

}  // namespace hazardctl
