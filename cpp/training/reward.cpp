#include "training/reward.hpp"

namespace hazardctl {
namespace {

double closeness(double error, double scale) { return std::exp(-std::abs(error) / scale); }

// Feet that come close would catch each other on a real robot.
double crowding(const std::array<TrueFoot, 2>& feet) {
  const Vec3 apart_m = feet[kLeft].rotation.transpose() * (feet[kLeft].sole_m - feet[kRight].sole_m);
  return clamp01((0.11 - apart_m.y()) / 0.04) * clamp01((0.26 - std::abs(apart_m.x())) / 0.05);
}

void judge_edges(TrueFoot& foot, const FloorField& floor, const Vec3& ankle_m, const Vec3& knee_m) {
  const double above_m = foot.sole_m.z() - foot.ground_m;
  foot.has_fallen = foot.edge_m < 0 && above_m < -0.12;
  foot.danger = std::exp(-std::max(foot.edge_m - 0.015, 0.0) / 0.025 - std::max(above_m, 0.0) / 0.02);
  const Vec3 toe_m = foot.sole_m + g1::kSoleHalfLengthM * foot.rotation.col(0);
  const Vec3 heel_m = 2 * foot.sole_m - toe_m;
  for (const Block& block : foot.near_blocks) {
    for (const Vec3& tip_m : {toe_m, heel_m}) {
      const bool is_riser =
          block.max().z() > std::max(tip_m.z() + 0.015, floor.at(foot.sole_m.head<2>()).ground_m + kMaxBumpM);
      if (is_riser) foot.danger = std::max(foot.danger, 0.7 * std::exp(-block.exteriorDistance(tip_m) / 0.015));
      foot.stumbles = foot.stumbles || (is_riser && block.exteriorDistance(tip_m) < 0.005);
    }
    for (const auto& [up, radius_m] :
         {std::pair{0.15, 0.03}, {0.3, 0.03}, {0.52, 0.045}, {0.68, 0.045}, {0.84, 0.045}, {1.0, 0.045}}) {
      const double gap_m = block.exteriorDistance(Vec3(ankle_m + up * (knee_m - ankle_m))) - radius_m - 0.005;
      foot.has_fallen = foot.has_fallen || gap_m < 0;
      foot.danger = std::max(foot.danger, std::exp(-std::max(gap_m, 0.0) / 0.01));
    }
  }
}

}  // namespace

TrueFoot true_foot(int side, const TrueState& truth, const TrainingFloor& training_floor) {
  const FloorField& floor = training_floor.truth;
  const LegPose leg = leg_pose(side, leg_of(truth.q_rad, side));
  TrueFoot foot;
  foot.sole_m = truth.pelvis_m + truth.orientation * leg.sole_m;
  foot.rotation = truth.orientation * leg.foot_rotation;
  foot.velocity_mps =
      truth.velocity_mps + truth.orientation * (truth.spin_radps.cross(leg.sole_m) +
                                                leg.jacobian.topRows<3>() * leg_of(truth.dq_radps, side));
  const FloorSample centre = floor.at(foot.sole_m.head<2>());
  const Vec3 knee_m = truth.pelvis_m + truth.orientation * leg.knee_m;
  const Vec3 ankle_m = foot.sole_m - foot.rotation * to_vec3(g1::kSoleInFootM);
  foot.ground_m = floor.under_sole(foot.sole_m.head<2>(), foot.rotation.col(0).head<2>()).ground_m;
  foot.clearance_m = centre.clearance_m;
  foot.edge_m = centre.edge_m;
  foot.near_blocks =
      blocks_near(training_floor.blocks, foot.sole_m + foot.velocity_mps * kPolicyPeriodS / 2, foot.rotation.col(0));
  if (centre.edge_m < kMaxEdgeM) judge_edges(foot, floor, ankle_m, knee_m);
  if (centre.clearance_m > kMaxClearanceM - 0.01) return foot;

  const auto check = [&](const Vec3& point_m, double radius_m) {
    const FloorSample sample = floor.at(point_m.head<2>());
    const double beside_m = sample.clearance_m - radius_m;
    const double above_m = point_m.z() - sample.barrier_m;
    foot.touches_hazard = foot.touches_hazard || (beside_m < 0 && above_m < 0);
    foot.danger = std::max(foot.danger, std::exp(-std::max(beside_m, 0.0) / 0.025 - std::max(above_m, 0.0) / 0.02));
    foot.clearance_m = std::min(foot.clearance_m, beside_m);
  };
  for (const double along : {-1.0, -0.33, 0.33, 1.0}) {
    const Vec3 in_sole_m(along * (g1::kSoleHalfLengthM - 0.03), 0, 0);
    const double tip_drop_m = 0.03 * std::abs(foot.rotation(2, 0));
    check(foot.sole_m + foot.rotation * in_sole_m - Vec3(0, 0, tip_drop_m), g1::kSoleHalfWidthM);
  }
  for (const double up : {0.35, 0.7}) check(ankle_m + up * (knee_m - ankle_m), 0.045);
  return foot;
}

Vec3 true_arc_error_m(const std::array<TrueFoot, 2>& feet, const Gait& gait, const Pose2& odom_in_world) {
  const TrueFoot& planted = feet[gait.stance_side()];
  const Vec3& swing_m = feet[gait.swing_side()].sole_m;
  const Vec2 in_odom_m =
      gait.stance().planted.position_m + odom_in_world.unrotate((swing_m - planted.sole_m).head<2>());
  return with_z(in_odom_m, swing_m.z() - planted.ground_m) -
         swing_point_m(gait.stance().swing_from, gait.plan().step, gait.phase());
}

double step_reward(const RewardInputs& in) {
  const Gait& gait = in.gait;
  const TrueFoot& swing = in.feet[gait.swing_side()];
  const TrueFoot& planted = in.feet[gait.stance_side()];
  const Mat3 pelvis = in.truth.orientation.toRotationMatrix();
  const auto yaw_error_rad = [&](const Mat3& rotation, double wanted_rad) {
    return std::abs(wrap_rad(yaw_rad_of(rotation) - in.odom_in_world.yaw_rad() - wanted_rad));
  };
  const auto tilt = [](const Mat3& rotation) { return rotation.row(2).head<2>().norm(); };

  double reward = 0.3;
  if (gait.stage() == Gait::Stage::kStepping) {
    const double error_m = true_arc_error_m(in.feet, gait, in.odom_in_world).norm();
    reward += 0.14 * closeness(error_m, 0.1) + 0.14 * closeness(error_m, 0.03);
    reward -= 0.12 * square(std::log(in.pace));
    // Sideways speed counts for less, since the body must sway and swerve.
    const Vec2 speed_error_mps =
        Pose2(Vec2::Zero(), gait.heading_rad())
            .unrotate(in.odom_in_world.unrotate(in.truth.imu_velocity_mps().head<2>()) - in.wanted_velocity_mps);
    reward += 0.15 * std::exp(-speed_error_mps.cwiseQuotient(Vec2(0.3, 0.6)).squaredNorm()) - 0.05;
    const Vec2 pelvis_mps = in.odom_in_world.unrotate(in.truth.velocity_mps.head<2>());
    reward += 0.14 * closeness((pelvis_mps - in.wanted_velocity_mps).norm(), 0.15);
    // A foot that skims the floor scuffs, and one that comes down fast bounces.
    const double low = closeness(std::max(0.0, swing.sole_m.z() - swing.ground_m), 0.015);
    reward -= 0.04 * low * std::min(swing.velocity_mps.squaredNorm(), 4.0);
  } else {
    reward += 0.2 * closeness(swing.velocity_mps.norm(), 0.1);
    const bool standing = gait.stage() == Gait::Stage::kStanding;
    reward += 0.15 + (standing ? 0.15 * closeness(in.truth.velocity_mps.norm(), 0.08) : 0.1);
  }
  reward += 0.1 * closeness(planted.velocity_mps.norm(), 0.1);
  const double swing_yaw = swing_yaw_rad(gait.stance().swing_from, gait.plan().step, gait.phase());
  reward += 0.06 * closeness(yaw_error_rad(swing.rotation, swing_yaw) +
                                 yaw_error_rad(planted.rotation, gait.stance().planted.yaw_rad),
                             0.2);
  reward += 0.07 * closeness(tilt(swing.rotation) + 2 * tilt(planted.rotation), 0.25);
  reward += 0.1 * std::exp(-square(tilt(pelvis) / 0.12));
  reward += 0.04 * std::exp(-square(yaw_error_rad(pelvis, gait.heading_rad()) / 0.2));
  reward += 0.06 * std::exp(-square((in.truth.pelvis_m.z() - planted.ground_m - gait.pelvis_height_m()) / 0.04));

  reward -= 0.012 * in.action_change + 0.004 * in.action_jerk + 0.015 * in.upper_body_action;
  reward -= 0.008 * in.truth.spin_radps.squaredNorm() + 0.25 * crowding(in.feet);
  // Marking time must never pay better than risking a hard step.
  if (in.dawdling) reward *= 0.3;
  // Only hazards may make a step worth less than nothing: a policy must never gain by ending its episode.
  return std::max(reward, 0.1) - 0.45 * std::max(swing.danger, planted.danger);
}

double landing_reward(const Landing& landing) {
  const double placed = 1.5 * closeness(landing.miss_m, 0.03) + 1.5 * closeness(landing.first_plan_miss_m, 0.025) +
                        1.2 * closeness(landing.first_plan_miss_m, 0.1);
  return (placed * closeness(std::max(landing.height_m, 0.0), 0.03) + 2 * closeness(landing.capture_miss_m, 0.05)) *
         landing.duration_s / kStepDurationS;
}

}  // namespace hazardctl
