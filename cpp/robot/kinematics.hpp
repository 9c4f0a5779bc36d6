// Forward and inverse kinematics. Everything is in the pelvis frame.
#pragma once

#include <array>

#include "robot/geometry.hpp"

namespace hazardctl {

using LegVector = Eigen::Matrix<double, g1::kLegJoints, 1>;
using LegMatrix = Eigen::Matrix<double, 6, g1::kLegJoints>;
using Pose3 = Eigen::Isometry3d;

constexpr int kLeft = 0, kRight = 1;

inline double side_sign(int side) { return side == kLeft ? 1.0 : -1.0; }
inline Vec3 to_vec3(const g1::Xyz& xyz) { return {xyz[0], xyz[1], xyz[2]}; }

template <class Joints>
auto leg_of(Joints& joints, int side) {
  return joints.template segment<g1::kLegJoints>(Eigen::Index{side} * g1::kLegJoints);
}

struct LegPose {
  Vec3 sole_m;
  Mat3 foot_rotation;
  Vec3 knee_m;
  LegMatrix jacobian;  // The sole's linear, then angular, velocity per joint speed.
  Vec3 mass_moment_kgm;
  Eigen::Matrix<double, 3, g1::kLegJoints> mass_moment_jacobian;

  // The torques that carry the leg's own weight.
  LegVector gravity_torque_nm(const Vec3& up) const { return kGravityMps2 * mass_moment_jacobian.transpose() * up; }
};

LegPose leg_pose(int side, const LegVector& q_rad);

// Refines a nearby guess. A sole out of reach gives the stretched leg that points at it.
LegVector leg_inverse(int side, const Vec3& sole_m, const Mat3& foot_rotation, const LegVector& guess_rad);

std::array<Pose3, g1::kLinks> link_poses(const JointVector& q_rad);

// Mass times position, summed over every link but the legs'.
Vec3 upper_body_mass_moment_kgm(const JointVector& q_rad);

}  // namespace hazardctl
