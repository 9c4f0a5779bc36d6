#include "link/robot_link.hpp"

namespace hazardctl {

RobotLink::RobotLink(const LinkConfig& config) : endpoint_(config, hg::judge_state) {}

bool RobotLink::receive(RobotState& state, int64_t deadline_ns) noexcept {
  if (!endpoint_.inbox().wait(deadline_ns)) return false;
  const hg::LowState& message = endpoint_.inbox().latest().message;
  state = hg::decode_state(message, clock_);
  mode_machine_ = message.mode_machine;
  return true;
}

bool RobotLink::send(const JointCommand& command) noexcept {
  if (!mode_machine_) return false;
  const hg::LowCmd message = hg::encode_command(command, *mode_machine_);
  return hg::is_finite(message) && endpoint_.write(message);
}

}  // namespace hazardctl
