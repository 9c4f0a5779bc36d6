#pragma once

#include "link/endpoint.hpp"
#include "link/hg_codec.hpp"
#include "link/link_config.hpp"
#include "robot/state.hpp"

namespace hazardctl {

// Plays a G1 on the wire: writes rt/lowstate and reads rt/lowcmd. For one thread at a time, except counts().
class SimulatorLink {
 public:
  // Throws std::invalid_argument for domain 0, or any interface but loopback.
  explicit SimulatorLink(const LinkConfig& config);

  bool publish(const RobotState& state) noexcept;

  // Gives the newest valid command not given before, or returns false and leaves `targets` alone. By default it
  // returns at once; with a deadline on monotonic_ns()'s clock it sleeps for a command until then.
  bool receive(MotorTargets& targets, int64_t deadline_ns = 0) noexcept;

  LinkCounts counts() const noexcept { return endpoint_.inbox().counts(); }

 private:
  Endpoint<hg::LowCmd, hg::LowState> endpoint_;
};

}  // namespace hazardctl
