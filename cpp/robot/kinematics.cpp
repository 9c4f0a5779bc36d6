#include "robot/kinematics.hpp"

#include <Eigen/Cholesky>

namespace hazardctl {
namespace {

constexpr double kMaxReachM = 0.648;  // Hip to ankle, a little short of straight.
constexpr double kMinKneeRad = 0.25;  // Keeps the solver off the backward-bent branch.
constexpr double kMaxIterateRad = 0.5;

// Moves a parent's pose on to its child, through one joint.
void descend(int joint, double q_rad, Vec3& position_m, Mat3& rotation) {
  const g1::Link& link = g1::kLinkTable[joint + 1];
  position_m += rotation * to_vec3(link.position_in_parent_m);
  if (const g1::Wxyz& fixed = link.rotation_in_parent; fixed[0] != 1) {
    rotation *= Quat(fixed[0], fixed[1], fixed[2], fixed[3]).toRotationMatrix();
  }
  const int axis = g1::kJointTable[joint].axis;
  const Vec3 first = rotation.col((axis + 1) % 3);
  const Vec3 second = rotation.col((axis + 2) % 3);
  const double cos = std::cos(q_rad);
  const double sin = std::sin(q_rad);
  rotation.col((axis + 1) % 3) = cos * first + sin * second;
  rotation.col((axis + 2) % 3) = cos * second - sin * first;
}

}  // namespace

LegPose leg_pose(int side, const LegVector& q_rad) {
  const int first_joint = side * g1::kLegJoints;
  std::array<Vec3, g1::kLegJoints> origins_m;
  std::array<Vec3, g1::kLegJoints> axes;
  std::array<Vec3, g1::kLegJoints> coms_m;
  Vec3 position_m = Vec3::Zero();
  Mat3 rotation = Mat3::Identity();
  for (int i = 0; i < g1::kLegJoints; ++i) {
    descend(first_joint + i, q_rad[i], position_m, rotation);
    origins_m[i] = position_m;
    axes[i] = rotation.col(g1::kJointTable[first_joint + i].axis);
    coms_m[i] = position_m + rotation * to_vec3(g1::kLinkTable[first_joint + i + 1].com_m);
  }

  LegPose leg;
  leg.sole_m = position_m + rotation * to_vec3(g1::kSoleInFootM);
  leg.foot_rotation = rotation;
  leg.knee_m = origins_m[g1::kKnee];
  leg.mass_moment_kgm.setZero();
  double mass_below_kg = 0;
  for (int i = g1::kLegJoints - 1; i >= 0; --i) {
    const double mass_kg = g1::kLinkTable[first_joint + i + 1].mass_kg;
    mass_below_kg += mass_kg;
    leg.mass_moment_kgm += mass_kg * coms_m[i];
    leg.mass_moment_jacobian.col(i) = axes[i].cross(leg.mass_moment_kgm - mass_below_kg * origins_m[i]);
    leg.jacobian.col(i) << axes[i].cross(leg.sole_m - origins_m[i]), axes[i];
  }
  return leg;
}

LegVector leg_inverse(int side, const Vec3& sole_m, const Mat3& foot_rotation, const LegVector& guess_rad) {
  const int first_joint = side * g1::kLegJoints;
  const Vec3 hip_m = to_vec3(g1::kLinkTable[first_joint + 1].position_in_parent_m) +
                     Vec3(0, g1::kLinkTable[first_joint + 2].position_in_parent_m[1], 0);
  const Vec3 hip_to_ankle_m = sole_m - foot_rotation * to_vec3(g1::kSoleInFootM) - hip_m;
  const Vec3 reachable_m = sole_m - hip_to_ankle_m * std::max(0.0, 1 - kMaxReachM / hip_to_ankle_m.norm());

  LegVector q_rad = guess_rad;
  for (int iteration = 0; iteration < 2; ++iteration) {
    const LegPose leg = leg_pose(side, q_rad);
    const Quat turn(foot_rotation * leg.foot_rotation.transpose());
    LegVector error;
    error << reachable_m - leg.sole_m, std::copysign(2.0, turn.w()) * turn.vec();
    const LegMatrix normal = leg.jacobian.transpose() * leg.jacobian + 1e-4 * LegMatrix::Identity();
    const LegVector step_rad = normal.llt().solve(leg.jacobian.transpose() * error);
    q_rad += step_rad / std::max(1.0, step_rad.cwiseAbs().maxCoeff() / kMaxIterateRad);
    q_rad[g1::kKnee] = std::clamp(q_rad[g1::kKnee], kMinKneeRad, g1::kJointTable[g1::kKnee].upper_rad);
  }
  return q_rad;
}

std::array<Pose3, g1::kLinks> link_poses(const JointVector& q_rad) {
  std::array<Pose3, g1::kLinks> poses;
  poses.fill(Pose3::Identity());
  for (int joint = 0; joint < g1::kJoints; ++joint) {
    const Pose3& parent = poses[g1::kLinkTable[joint + 1].parent];
    Vec3 position_m = parent.translation();
    Mat3 rotation = parent.linear();
    descend(joint, q_rad[joint], position_m, rotation);
    poses[joint + 1].translation() = position_m;
    poses[joint + 1].linear() = rotation;
  }
  return poses;
}

Vec3 upper_body_mass_moment_kgm(const JointVector& q_rad) {
  const auto poses = link_poses(q_rad);
  Vec3 moment_kgm = Vec3::Zero();
  for (int link = 0; link < g1::kLinks; ++link) {
    if (link >= 1 && link <= 2 * g1::kLegJoints) continue;
    moment_kgm += g1::kLinkTable[link].mass_kg * (poses[link] * to_vec3(g1::kLinkTable[link].com_m));
  }
  return moment_kgm;
}

}  // namespace hazardctl
