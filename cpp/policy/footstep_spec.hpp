// What a footstep policy was trained with. Its file carries these, so that they cannot drift apart.
#pragma once

#include <array>

#include "robot/kinematics.hpp"

namespace hazardctl {

constexpr double kPolicyPeriodS = 0.02;

// The policy sees and acts in a mirror when the right foot swings, so these are listed as for a left swing.
constexpr std::array<int, 15> kActedJoints = {
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, g1::kWaistYaw, g1::kLeftShoulderPitch, g1::kRightShoulderPitch};
constexpr int kActedCount = kActedJoints.size();
constexpr int kActionSize = kActedCount + 1;  // The last sets the pace of the step.
constexpr int kObservationSize = 163;  // Terms are only ever added at the end; an older policy reads those it knows.

using Action = Eigen::Matrix<float, kActionSize, 1>;
using Observation = Eigen::Matrix<float, kObservationSize, 1>;

struct FootstepSpec {
  FootstepSpec();  // The values that training starts a new policy with.

  JointVector kp;
  JointVector kd;
  JointVector default_pose_rad;
  JointVector action_scale_rad;
};

// The same joint values for the robot's mirror image.
JointVector mirror_joints(const JointVector& values);

}  // namespace hazardctl
