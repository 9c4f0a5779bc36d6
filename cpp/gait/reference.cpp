#include "gait/reference.hpp"

namespace hazardctl {
namespace {

constexpr double kWeightN = g1::total_mass_kg() * kGravityMps2;
// The motors damp against zero speed and commands arrive late, so targets are read this far ahead.
constexpr double kBodyLeadS = 0.045;
constexpr double kSwingLeadS = 0.05;
constexpr double kSwingMassKg = 1.6;  // Part of the leg's inertia, as felt at the foot.
constexpr double kLoadRampPhase = 0.1;
constexpr double kMinHorizonS = 0.2;
constexpr double kPaceGain = 0.4, kPilotedPaceGain = 0.7;
constexpr double kStanceHipGain = 0.5;

// The steady centre of pressure that takes the capture point from `now_m` to `wanted_m`.
Vec2 steering_pressure_m(const Vec2& now_m, const Vec2& wanted_m, double horizon_s) {
  const double growth = std::exp(kPendulumRatePerS * std::max(horizon_s, kMinHorizonS));
  return (now_m * growth - wanted_m) / (growth - 1);
}

double pace_for(const Gait& gait, const Balance& balance, double remaining_s) {
  const Pose2 planted(gait.stance().planted.position_m, gait.stance().planted.yaw_rad);
  const auto across_m = [&](const Vec2& point_m) {
    return std::max(0.01, side_sign(gait.swing_side()) * planted.to_local(point_m).y());
  };
  const double needed_s =
      std::log(across_m(balance.wanted_capture_point_m) / across_m(balance.capture_point_m)) / kPendulumRatePerS;
  const double haste = (remaining_s + 0.05) / (std::max(needed_s, 0.0) + 0.05);
  return gait.plan().piloted ? std::clamp(std::pow(haste, kPilotedPaceGain), 0.8, 2.2)
                             : std::clamp(std::pow(haste, kPaceGain), 0.8, 1.8);
}

}  // namespace

Balance balance_for(const Gait& gait) {
  const Vec2& planted_m = gait.stance().planted.position_m;
  const Vec2& other_m = gait.stance().swing_from.position_m;
  const double remaining_s = (1 - gait.phase()) * gait.plan().step.duration_s;
  const double growth = std::exp(kPendulumRatePerS * remaining_s);
  Balance balance;
  balance.capture_point_m = balance.free_capture_point_m = gait.stance().capture_point_m;
  balance.wanted_capture_point_m = landing_capture_point_m(gait.plan());

  Vec2 pressure_m;
  if (gait.stage() == Gait::Stage::kStepping) {
    balance.free_capture_point_m = planted_m + (balance.capture_point_m - planted_m) * growth;
    balance.pace = pace_for(gait, balance, remaining_s);
    // Towards the end of a step the ankle stops trying harder, and leaves what remains to the next one.
    const Vec2 on_track_m = planted_m + (balance.wanted_capture_point_m - planted_m) / growth;
    const double horizon_s = std::max(remaining_s, kMinHorizonS);
    pressure_m = (balance.capture_point_m - on_track_m) / (1 - std::exp(-kPendulumRatePerS * horizon_s));
    const double phase = gait.phase() + 0.05;
    balance.swing_load = (clamp01(1 - phase / kLoadRampPhase) + clamp01(1 - (1 - phase) / kLoadRampPhase)) / 2;
  } else {
    const bool shifting = gait.stage() == Gait::Stage::kShifting;
    balance.wanted_capture_point_m = shifting ? Vec2(planted_m + (balance.wanted_capture_point_m - planted_m) / growth)
                                              : Vec2((planted_m + other_m) / 2);
    const Vec2 overall_m = steering_pressure_m(balance.capture_point_m, balance.wanted_capture_point_m,
                                               shifting ? (1 - gait.shifted()) * kShiftDurationS : 0);
    balance.swing_load = std::clamp(nearest_fraction(planted_m, other_m, overall_m), 0.1, 0.9);
    pressure_m = overall_m - (planted_m + balance.swing_load * (other_m - planted_m));
  }
  const Pose2 sole(Vec2::Zero(), gait.stance().planted.yaw_rad);
  const Vec2 limit_m(0.06, 0.012);
  balance.pressure_in_sole_m = sole.rotate(sole.unrotate(pressure_m).cwiseMax(-limit_m).cwiseMin(limit_m));
  return balance;
}

void LegReference::update(const Gait& gait, const Estimate& estimate, const Balance& balance, double pace,
                          const JointVector& kp) {
  const Stance& stance = gait.stance();
  const Footstep& step = gait.plan().step;
  const bool stepping = gait.stage() == Gait::Stage::kStepping;
  const double ground_m = estimate.feet[gait.stance_side()].sole_m.z();
  const double phase_per_s = pace / step.duration_s;
  const Vec3 moving_pelvis_m = estimate.pelvis_m + kBodyLeadS * with_z(estimate.velocity_mps.head<2>(), 0);
  const Quat measured(estimate.pelvis_rotation);
  const Quat upright(yaw_rotation(gait.heading_rad()));

  for (const int side : {kLeft, kRight}) {
    const bool is_swing = side == gait.swing_side();
    const double load = is_swing ? balance.swing_load : 1 - balance.swing_load;
    Vec3 sole_m = with_z(stance.planted.position_m, 0);
    double yaw_rad = estimate.feet[side].yaw_rad;
    Vec3 inertial_n = Vec3::Zero();
    if (is_swing) {
      const double phase = stepping ? gait.phase() + kSwingLeadS * phase_per_s : 0;
      sole_m = swing_point_m(stance.swing_from, step, phase);
      if (stepping) {
        yaw_rad = swing_yaw_rad(stance.swing_from, step, phase);
        constexpr double kSpanS = 0.04;
        const auto at_m = [&](double ahead_s) {
          return swing_point_m(stance.swing_from, step, gait.phase() + (0.02 + ahead_s) * phase_per_s);
        };
        inertial_n = kSwingMassKg * (at_m(kSpanS) - 2 * at_m(0) + at_m(-kSpanS)) / square(kSpanS);
      }
    }
    sole_m.z() += ground_m;

    // A loaded leg aims at an upright pelvis at the wanted height; a free one reaches from where the pelvis is.
    const double grip = stepping ? clamp01(2 * load) : 1;
    const Mat3 pelvis_from_odom = measured.slerp(grip, upright).toRotationMatrix().transpose();
    Vec3 pelvis_m = moving_pelvis_m;
    pelvis_m.z() += grip * (ground_m + gait.pelvis_height_m() - pelvis_m.z());
    auto q_rad = leg_of(pose_rad_, side);
    q_rad = leg_inverse(side, pelvis_from_odom * (sole_m - pelvis_m), pelvis_from_odom * yaw_rotation(yaw_rad), q_rad);

    // The floor pushes from the centre of pressure through the centre of mass.
    const Vec3 pressure_m = with_z(balance.pressure_in_sole_m, 0);
    Vec3 lean = estimate.com_m - (sole_m + pressure_m);
    if (!stepping)
      lean.head<2>() += sole_m.head<2>() - stance.planted.position_m -
                        balance.swing_load * (stance.swing_from.position_m - stance.planted.position_m);
    const Vec3 floor_n = load * kWeightN * lean / std::max(lean.z(), 0.4);
    LegVector wrench;
    wrench << pelvis_from_odom * (inertial_n - floor_n), -pelvis_from_odom * pressure_m.cross(floor_n);
    const LegPose leg = leg_pose(side, q_rad);
    LegVector torque_nm = leg.jacobian.transpose() * wrench + leg.gravity_torque_nm(pelvis_from_odom.col(2));
    // The hips' own stiffness is too little to keep the trunk up against the swinging leg.
    const Vec3 righting_rad = pelvis_from_odom * rotation_vector_rad(upright * measured.conjugate());
    torque_nm[g1::kHipPitch] -= kStanceHipGain * load * kp[g1::kHipPitch] * righting_rad.y();
    torque_nm[g1::kHipRoll] -= kStanceHipGain * load * kp[g1::kHipRoll] * righting_rad.x();
    leg_of(load_offset_rad_, side) = torque_nm.cwiseQuotient(leg_of(kp, side));
  }
}

}  // namespace hazardctl
