// The motor drivers close the PD law themselves, so torque is limited by shortening the target.
#pragma once

#include <algorithm>

#include "robot/state.hpp"

namespace hazardctl {

// Targets beyond a joint's range are left alone: policies rely on them to make torque.
inline void limit_torque(const RobotState& state, JointCommand& command) noexcept {
  for (int joint = 0; joint < g1::kJoints; ++joint) {
    const double kp = command.kp[joint];
    const double limit_nm = g1::kJointTable[joint].torque_limit_nm;
    const double torque_nm =
        kp * (command.q_rad[joint] - state.q_rad[joint]) - command.kd[joint] * state.dq_radps[joint];
    if (kp > 0) command.q_rad[joint] += (std::clamp(torque_nm, -limit_nm, limit_nm) - torque_nm) / kp;
  }
}

}  // namespace hazardctl
