#include "policy/walker.hpp"

namespace hazardctl {
namespace {

constexpr double kSlowGain = 0.015;
constexpr float kMaxAction = 4;
constexpr double kMinPace = 0.7, kMaxPace = 2.5;

Vec3 swing_sole_m(const Gait& gait, const Estimate& estimate) {
  return estimate.feet[gait.swing_side()].sole_m - Vec3(0, 0, estimate.feet[gait.stance_side()].sole_m.z());
}

// Training ends at the first touch, so a network that is shown a hazard under its foot only flails. It is not shown.
bool stands_in_hazard(const Gait& gait, const FloorView& floor) {
  const Foothold& foot = gait.stance().planted;
  return floor.under_sole(foot.position_m, Pose2(Vec2::Zero(), foot.yaw_rad).forward()).hazard_clearance_m < -0.03;
}

}  // namespace

void Walker::reset(const Estimate& estimate) {
  *this = Walker(spec_);
  gait_.reset(estimate);
  reference_.reset(spec_.default_pose_rad);
}

void Walker::take_over(const RobotState& state, const Estimate& estimate) {
  reset(estimate);
  gait_.take_over(estimate);
  arms_.hold(state.q_rad - spec_.default_pose_rad);
}

void Walker::take_over(const Walker& other) {
  const FootstepSpec own = spec_;
  *this = other;
  spec_ = own;
}

void Walker::observe(double dt_s, const RobotState& state, const Estimate& estimate, const FloorView& floor,
                     const Goal& goal, TermLayout* layout) {
  const int swing_before = gait_.swing_side();
  gait_.advance(dt_s, pace_, estimate, floor, goal);
  balance_ = balance_for(gait_);
  in_hazard_ = stands_in_hazard(gait_, floor);
  arms_.follow(goal, spec_.default_pose_rad, dt_s);
  reference_.update(gait_, estimate, balance_, pace_, spec_.kp);

  if (gait_.swing_side() != swing_before) arc_error_m_.setZero();
  const Vec3 on_arc_m = swing_point_m(gait_.stance().swing_from, gait_.plan().step, gait_.phase());
  arc_error_m_ += 0.4 * (swing_sole_m(gait_, estimate) - on_arc_m - arc_error_m_);
  slow_up_ += kSlowGain * (estimate.pelvis_rotation.row(2).transpose() - slow_up_);
  const Pose2 heading(Vec2::Zero(), estimate.yaw_rad);
  slow_pressure_m_ += kSlowGain * (heading.unrotate(balance_.pressure_in_sole_m) - slow_pressure_m_);

  TermWriter out(observation_.data(), kObservationSize, estimate.yaw_rad, gait_.swing_side(), layout);
  write_body(out, state, estimate);
  write_gait(out, estimate, goal);
  write_floor(out, floor);
  write_terrain(out, estimate, floor);
  last_gyro_radps_ = state.gyro_radps;
}

JointVector Walker::act(const Action& action) {
  const Eigen::Matrix<double, kActionSize, 1> bounded =
      action.cwiseMax(-kMaxAction).cwiseMin(kMaxAction).cast<double>();
  action_.setZero();
  action_(kActedJoints) = bounded.head<kActedCount>();
  if (gait_.swing_side() == kRight) action_ = mirror_joints(action_);
  slow_action_ += kSlowGain * (action_ - slow_action_);
  pace_ = std::clamp(gait_.plan().pace() * balance_.pace * std::exp(0.6 * bounded[kActedCount]), kMinPace, kMaxPace);
  return reference_.target_rad() + arms_.offset_rad() + arms_.policy_part(action_.cwiseProduct(spec_.action_scale_rad));
}

// Each term is centred and scaled to about unit size.
void Walker::write_body(TermWriter& out, const RobotState& state, const Estimate& estimate) const {
  const FootEstimate& swing = estimate.feet[gait_.swing_side()];
  const FootEstimate& stance = estimate.feet[gait_.stance_side()];
  out.add("gyro", out.rotation_in_body(state.gyro_radps) * 0.8);
  out.add("last_gyro", out.rotation_in_body(last_gyro_radps_) * 0.8);
  out.add("tilt", out.vector_in_body(estimate.pelvis_rotation.row(2)).head<2>() * 12);
  out.add("velocity", (out.spatial(estimate.velocity_mps) - Vec3(0.3, 0, 0)) * 3);
  out.add("joint_error", out.joints(arms_.policy_part(state.q_rad - reference_.pose_rad())) * 5);
  out.add("joint_speed", out.joints(arms_.policy_part(state.dq_radps)) * 0.25);
  out.add("last_action", out.joints(action_) * 1.5);
  out.add("swing_foot", (out.spatial(swing.sole_m - estimate.pelvis_m) + Vec3(0, -0.1, 0.7)) * 8);
  out.add("stance_foot", (out.spatial(stance.sole_m - estimate.pelvis_m) + Vec3(0, 0.1, kPelvisHeightM)) * 10);
  out.add("foot_yaws", Vec2(out.yaw(swing.yaw_rad), out.yaw(stance.yaw_rad)) * 5);
  out.add("foot_loads", Vec2(swing.load_n, stance.load_n - 300) / 200);
  out.add("slow_action", out.joints(slow_action_).head<2 * g1::kLegJoints>() * 5);
  out.add("slow_tilt", out.vector_in_body(slow_up_).head<2>() * 25);
  out.add("slow_pressure", slow_pressure_m_.cwiseProduct(Vec2(50, 200 * out.sign())));
}

void Walker::write_gait(TermWriter& out, const Estimate& estimate, const Goal& goal) const {
  const Footstep& step = gait_.plan().step;
  const Footstep& next = gait_.plan().next;
  const Vec2& planted_m = gait_.stance().planted.position_m;
  const double stepping = gait_.stage() == Gait::Stage::kStepping ? 1 : 0;
  const double turn_rad = 2 * kPi * gait_.phase();
  out.add("stage", Vec3(2 * (1 - stepping), 2 * gait_.shifted(), gait_.plan().closing ? 1 : 0));
  out.add("phase", stepping * Vec3(3 * gait_.phase() - 1.5, std::sin(turn_rad), std::cos(turn_rad)));
  out.add("half_phase", stepping * Vec2(std::sin(2 * turn_rad), std::cos(2 * turn_rad)));
  out.add("paces", Vec2(pace_ - 1, balance_.pace - 1) * 4);
  out.add("step", (with_z(out.planar(step.to.position_m - planted_m), step.to.rise_m) - Vec3(0.15, 0.2, 0)) * 10);
  out.add("next_step",
          with_z(out.planar(next.to.position_m - step.to.position_m) - Vec2(0.15, -0.2), next.to.rise_m) * 8);
  out.add("swing", with_z(out.planar(step.to.position_m - gait_.stance().swing_from.position_m) - Vec2(0.3, 0),
                          2 * gait_.stance().swing_from.rise_m) *
                       5);
  out.add("lifts", Vec2(step.lift_m - kMinLiftM, next.lift_m - kMinLiftM) * 15);
  out.add("duration", (step.duration_s - kStepDurationS) * 20);
  out.add("yaws", Vec2(out.yaw(step.to.yaw_rad), out.yaw(gait_.heading_rad())) * 5);
  out.add("height", (gait_.pelvis_height_m() - kPelvisHeightM) * 15);
  out.add("arc_error", out.spatial(arc_error_m_) * 30);
  out.add("capture_point", (out.planar(balance_.capture_point_m - planted_m) - Vec2(0.08, 0.08)) * 10);
  out.add("capture_error", out.planar(balance_.free_capture_point_m - balance_.wanted_capture_point_m) * 8);
  out.add("pressure", out.planar(balance_.pressure_in_sole_m).cwiseProduct(Vec2(20, 60)));

  // How near the corridor's edge the pelvis is, and on which side.
  double edge = 0;
  if (goal.kind == Goal::Kind::kRoute) {
    const double offset_m = goal.route.frame().to_local(estimate.pelvis_m.head<2>()).y();
    edge = std::copysign(clamp01(1 - (goal.route.width_m / 2 - std::abs(offset_m)) / 0.6), offset_m);
  }
  out.add("corridor_edge", 3 * out.sign() * edge);
}

// For a sole at each of a few places: how near a hazard or an edge is, which way leads away from it, and the height to
// clear.
void Walker::write_floor(TermWriter& out, const FloorView& floor) const {
  const Stance& stance = gait_.stance();
  const StepPlan& plan = gait_.plan();
  const Pose2 heading(Vec2::Zero(), gait_.heading_rad());
  const auto probe = [&](const char* name, const Vec2& centre_m, double SoleSample::* clearance) {
    constexpr double kNearM = 0.15;
    constexpr double kSpanM = 0.02;
    const auto clearance_m = [&](const SoleSample& sole) { return std::min(sole.*clearance, kNearM); };
    const SoleSample sole = floor.under_sole(centre_m, heading.forward());
    if (in_hazard_) return out.add(name, Eigen::Vector4d(0, 0, 0, 12 * (sole.ground_m - stance.ground_m)));
    Vec2 away = Vec2::Zero();
    for (int axis = 0; axis < 2 && sole.*clearance < kNearM; ++axis) {
      const Vec2 beside_m = centre_m + heading.rotate(kSpanM * Vec2::Unit(axis));
      away[axis] = (clearance_m(floor.under_sole(beside_m, heading.forward())) - sole.*clearance) / kSpanM;
    }
    const double nearness = 1 - clearance_m(sole) / kNearM;
    away = out.planar(heading.rotate(away)) * 2 * clamp01(nearness);
    out.add(name, Eigen::Vector4d(2 * nearness, away.x(), away.y(), 12 * (sole.barrier_m - stance.ground_m)));
  };
  // A foot in the air may pass over any edge.
  probe("floor_at_swing", swing_foot_m(0), &SoleSample::hazard_clearance_m);
  probe("floor_swing_soon", swing_foot_m(0.15), &SoleSample::hazard_clearance_m);
  probe("floor_swing_later", swing_foot_m(0.35), &SoleSample::hazard_clearance_m);
  probe("floor_at_target", plan.step.to.position_m, &SoleSample::clearance_m);
  probe("floor_at_capture", balancing_foothold_m(), &SoleSample::clearance_m);
  probe("floor_at_stance", stance.planted.position_m, &SoleSample::clearance_m);
}

void Walker::write_terrain(TermWriter& out, const Estimate& estimate, const FloorView& floor) const {
  const Stance& stance = gait_.stance();
  const StepPlan& plan = gait_.plan();
  const Pose2 heading(Vec2::Zero(), gait_.heading_rad());
  const auto edge = [&](const char* name, const Vec2& point_m) {
    constexpr double kSpanM = 0.03;
    const double edge_m = std::min(floor.at(point_m).edge_m, kMaxEdgeM);
    Vec2 away = Vec2::Zero();
    for (int axis = 0; axis < 2 && edge_m < kMaxEdgeM; ++axis) {
      const Vec2 span_m = heading.rotate(kSpanM * Vec2::Unit(axis));
      away[axis] = (floor.at(point_m + span_m).edge_m - floor.at(point_m - span_m).edge_m) / kSpanM;
    }
    out.add(name, with_z(out.planar(heading.rotate(away)), 12 * (kMaxEdgeM - edge_m)));
  };
  edge("edge_at_stance", stance.planted.position_m);
  edge("edge_at_target", plan.step.to.position_m);
  edge("edge_at_capture", balancing_foothold_m());
  edge("edge_at_next", plan.next.to.position_m);

  const auto slope_m = [&](const Foothold& foot) {
    return floor.under_sole(foot.position_m, heading.forward()).slope_m;
  };
  out.add("slopes", Vec2(slope_m(stance.planted), slope_m(plan.step.to)) * 30);
  const auto to_climb_m = [&](double ahead) {
    const double passing_m =
        in_hazard_ ? stance.ground_m : floor.passing_height_m(swing_foot_m(ahead), heading.forward());
    return std::max(passing_m - stance.ground_m - swing_sole_m(gait_, estimate).z(), -0.1);
  };
  out.add("to_climb", Vec2(to_climb_m(0), to_climb_m(0.15)) * 12);
  const Vec2 scale(5, 5 * out.sign());
  out.add("swing_tilt", estimate.feet[gait_.swing_side()].tilt.cwiseProduct(scale));
  out.add("stance_tilt", estimate.feet[gait_.stance_side()].tilt.cwiseProduct(scale));
  out.add("bow", out.planar(plan.step.bow_m).y() * 20);
  out.add("next_duration", (plan.next.duration_s - kStepDurationS) * 15);
}

Vec2 Walker::swing_foot_m(double phase_ahead) const {
  const Vec3 on_arc_m = swing_point_m(gait_.stance().swing_from, gait_.plan().step, gait_.phase() + phase_ahead);
  return (on_arc_m + arc_error_m_).head<2>();
}

// Where balance is drawing the swing foot to.
Vec2 Walker::balancing_foothold_m() const {
  return gait_.plan().step.to.position_m + 0.5 * (balance_.free_capture_point_m - balance_.wanted_capture_point_m);
}

TermLayout Walker::observation_terms() {
  TermLayout layout;
  Walker walker{FootstepSpec()};
  walker.reset({});
  walker.observe(0, {}, {}, {}, {}, &layout);
  return layout;
}

}  // namespace hazardctl
