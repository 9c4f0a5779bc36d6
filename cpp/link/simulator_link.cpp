#include "link/simulator_link.hpp"

namespace hazardctl {

SimulatorLink::SimulatorLink(const LinkConfig& config) : endpoint_(simulation_only(config), hg::judge_command) {}

bool SimulatorLink::publish(const RobotState& state) noexcept { return endpoint_.write(hg::encode_state(state)); }

bool SimulatorLink::receive(MotorTargets& targets, int64_t deadline_ns) noexcept {
  if (!endpoint_.inbox().wait(deadline_ns)) return false;
  targets = hg::decode_command(endpoint_.inbox().latest().message);
  return true;
}

}  // namespace hazardctl
