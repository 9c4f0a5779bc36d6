// The rows of a recording. Each `keep` is the stored format: add fields to it, and never rename or redefine one.
#pragma once

#include "control/controller.hpp"

namespace hazardctl {

// All that reached one tick, and what came of it.
struct TickRecord {
  enum class Sent : std::uint8_t { kNothing, kCommand, kDampingInstead };

  void take_outcome(const Controller& controller, const JointCommand& given) noexcept;
  void keep(Archive& archive);

  std::uint64_t number = 0;
  Inputs inputs;                 // But for the floor, which is
  std::uint32_t map_number = 0;  // this map's, or with 0 unseen.
  Reply reply;
  JointCommand command;
  Mode mode = Mode::kPassive;
  Fault hold = Fault::kNone;
  FaultSet faults;
  Sent sent = Sent::kNothing;
  std::int64_t wake_up_ns = 0;
  std::int64_t compute_ns = 0;
};

// Only for people: replay does not read it.
void describe_estimate(Archive& archive, const Controller& controller);

}  // namespace hazardctl
