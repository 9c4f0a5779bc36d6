#include "training/trainee.hpp"

namespace hazardctl {
namespace {

constexpr double kRouteShare = 0.55;
constexpr double kMaxEpisodeS = 25;
constexpr double kMapMemoryS = 0.7;  // The map catches up with the estimator's drift in about this long.

Controller untended(const Pupil& pupil) {
  return {pupil.velocity ? Policy{*pupil.velocity, nullptr} : Policy{pupil.footstep, nullptr}, std::nullopt,
          Rules::unattended(0)};
}

}  // namespace

Trainee::Trainee(Pupil pupil, double scale, std::uint64_t seed)
    : pupil_(std::move(pupil)),
      scale_(scale),
      random_(seed),
      controller_(untended(pupil_)),
      expert_(pupil_.footstep),
      sensors_(scale, seed) {}

void Trainee::reset(const FloorBank& floors) {
  floor_index_ = static_cast<int>(random_.bits() % floors.size());
  floor_ = floors[floor_index_];
  follows_route_ = !floor_->roamable || random_.chance(kRouteShare);
  while (!place()) {
  }
  controller_ = untended(pupil_);
  sensors_ = Sensors(scale_, random_.bits());
  time_s_ = step_began_s_ = blocked_for_s_ = 0;
  steps_scored_ = 0;
  actions_.fill(JointVector::Zero());
  map_error_m_ = Vec2::Zero();
  map_bias_m_ = random_.within<Vec2>(pupil_.velocity ? 0 : 0.008 + 0.014 * scale_);
  goal_ends_s_ = random_.uniform(0.1, 0.6);
  inputs_ = Inputs();
  tick(0);
  update_truth();
  follow_map();
}

bool Trainee::place() {
  const Route& route = floor_->route;
  const double yaw_rad =
      random_.uniform(-1, 1) * (floor_->roamable && (!follows_route_ || random_.chance(0.05)) ? kPi : 0.15);
  const Vec2 xy_m =
      route.from_m + Vec2(random_.uniform(0, 0.7) * (route.to_m - route.from_m).x(), random_.uniform(-0.6, 0.6));
  truth_ = TrueState();
  truth_.pelvis_m = with_z(xy_m, 0);
  truth_.orientation = yaw_rotation(yaw_rad);
  truth_.q_rad = controller_.balancer().rest().q_rad + random_.within<JointVector>(0.015);
  for (const int side : {kLeft, kRight}) feet_[side] = true_foot(side, truth_, *floor_);
  truth_.pelvis_m.z() = feet_[kLeft].ground_m - std::min(feet_[kLeft].sole_m.z(), feet_[kRight].sole_m.z());
  const auto firm = [&](const TrueFoot& foot) {
    const SoleSample sole = floor_->truth.under_sole(foot.sole_m.head<2>(), foot.rotation.col(0).head<2>());
    return sole.clearance_m > 0.07 && std::abs(sole.slope_m) < 0.01;
  };
  // Plain floor would take most starts, were its first metre not drawn less often.
  return floor_->truth.at(xy_m).clearance_m > 0.22 && firm(feet_[kLeft]) && firm(feet_[kRight]) &&
         std::abs(feet_[kLeft].ground_m - feet_[kRight].ground_m) < 0.01 &&
         (xy_m.x() > route.from_m.x() + 1 || random_.chance(0.15));
}

void Trainee::act(const float* action) {
  controller_.act(action);
  actions_ = {controller_.walker().action(), actions_[0], actions_[1]};
}

void Trainee::tick(double dt_s) {
  time_s_ += dt_s;
  inputs_.state = sensors_.read(time_s_, truth_);
  inputs_.floor.time_s = time_s_;
  const Gait& gait = controller_.walker().gait();
  plan_before_tick_ = gait.plan();
  planted_before_tick_m_ = gait.stance().planted.position_m;
  if (controller_.sense(inputs_) && pupil_.has_expert) advise();
}

// On open ground the expert is given the pupil's own command, so that nothing it does depends on a hidden route.
void Trainee::advise() {
  if (time_s_ == 0) expert_.reset(controller_.estimate());
  Goal goal = inputs_.goal;
  FloorView floor = inputs_.floor;
  const auto& walker = controller_.balancer().velocity_walker();
  if (walker && floor_->roamable && goal.kind == Goal::Kind::kRoute) {
    goal = {Goal::Kind::kVelocity, 0, walker->command(), {}};
    floor.look_ahead = nullptr;
  }
  expert_.observe(time_s_ > 0 ? kPolicyPeriodS : 0, controller_.state(), controller_.estimate(), floor, goal);
}

StepResult Trainee::score() {
  update_truth();
  StepResult result;
  if (!pupil_.velocity) pay(result);
  const bool blocked = controller_.hold() == Fault::kNoSafeStep || expert_.gait().blocked();
  blocked_for_s_ = blocked ? blocked_for_s_ + kPolicyPeriodS : 0;
  result.ending = ending();
  if (time_s_ >= goal_ends_s_) pupil_.velocity ? choose_command() : choose_goal();
  follow_map();
  return result;
}

void Trainee::pay(StepResult& result) {
  const Gait& gait = controller_.walker().gait();
  const bool dawdling = inputs_.goal.kind == Goal::Kind::kRoute && gait.stance().steps_in_place > 4;
  result.reward = step_reward({truth_, feet_, gait, odom_in_world_, wanted_velocity_mps(), controller_.walker().pace(),
                               (actions_[0] - actions_[1]).squaredNorm(),
                               (actions_[0] - 2 * actions_[1] + actions_[2]).squaredNorm(),
                               actions_[0].tail<g1::kJoints - g1::kWaistYaw>().squaredNorm(), dawdling});
  if (gait.steps_taken() != steps_scored_) {
    const Landing landed = landing();
    result.landing_miss_m = landed.first_plan_miss_m;
    result.reward += landing_reward(landed);
    steps_scored_ = gait.steps_taken();
  }
  if (gait.phase() == 0) step_began_s_ = time_s_;
  if (follows_route_) {
    const double to_edge_m = floor_->route.width_m / 2 - std::abs(truth_.pelvis_m.y() - floor_->route.from_m.y());
    result.reward -= 0.3 * clamp01(1 - to_edge_m / 0.3);
  }
}

Landing Trainee::landing() const {
  const Gait& gait = controller_.walker().gait();
  const TrueFoot& landed = feet_[gait.stance_side()];
  const Vec2 landed_m =
      planted_before_tick_m_ + odom_in_world_.unrotate((landed.sole_m - feet_[gait.swing_side()].sole_m).head<2>());
  return {(landed_m - plan_before_tick_.step.to.position_m).norm(),
          (landed_m - gait.last_first_plan().position_m).norm(),
          (gait.stance().capture_point_m - landing_capture_point_m(plan_before_tick_)).norm(),
          landed.sole_m.z() - landed.ground_m, time_s_ - step_began_s_};
}

Vec2 Trainee::wanted_velocity_mps() const {
  const Gait& gait = controller_.walker().gait();
  const Goal& goal = inputs_.goal;
  if (gait.plan().closing) return Vec2::Zero();
  if (goal.kind == Goal::Kind::kVelocity)
    return Pose2(Vec2::Zero(), gait.heading_rad()).rotate(goal.velocity.head<2>());
  // The plan may rightly slow down, or stride out, among hazards.
  const Vec2 planned_mps = (gait.plan().next.to.position_m - gait.stance().planted.position_m) /
                           (gait.plan().step.duration_s + gait.plan().next.duration_s);
  return (planned_mps + goal.route.frame().forward() * goal.route.speed_mps) / 2;
}

void Trainee::update_truth() {
  for (const int side : {kLeft, kRight}) feet_[side] = true_foot(side, truth_, *floor_);
  const Estimate& estimate = controller_.estimate();
  const Pose2 turn(Vec2::Zero(), yaw_rad_of(truth_.orientation.toRotationMatrix()) - estimate.yaw_rad);
  odom_in_world_ = Pose2(truth_.pelvis_m.head<2>() - turn.rotate(estimate.pelvis_m.head<2>()), turn.yaw_rad());
}

// The map is off by a steady error of the camera's, and by the drift that it has not caught up with.
void Trainee::follow_map() {
  const Vec2 pelvis_m = controller_.estimate().pelvis_m.head<2>();
  const Pose2& grid = inputs_.floor.grid_in_odom;
  Vec2 believed_m = truth_.pelvis_m.head<2>() + map_bias_m_;
  if (inputs_.floor.field != nullptr && !pupil_.velocity)
    believed_m += (grid.to_local(pelvis_m) - believed_m) * (1 - kPolicyPeriodS / kMapMemoryS);
  map_error_m_ = believed_m - truth_.pelvis_m.head<2>();
  const Pose2 turn(Vec2::Zero(), -odom_in_world_.yaw_rad());
  inputs_.floor = {&floor_->mapped, follows_route_ ? &floor_->look_ahead : nullptr,
                   Pose2(pelvis_m - turn.rotate(believed_m), turn.yaw_rad()), time_s_};
  inputs_.goal.route = floor_->route;
  inputs_.goal.route.from_m = grid.to_parent(floor_->route.from_m);
  inputs_.goal.route.to_m = grid.to_parent(floor_->route.to_m);
}

void Trainee::choose_goal() {
  Goal& goal = inputs_.goal;
  const bool pause = goal.kind != Goal::Kind::kStand && random_.chance(follows_route_ ? 0.1 : 0.45);
  goal.kind = pause ? Goal::Kind::kStand : follows_route_ ? Goal::Kind::kRoute : Goal::Kind::kVelocity;
  goal.crouch_m = random_.chance(0.4) ? std::min(random_.uniform(0, 0.25), kMaxCrouchM) : 0;
  goal.velocity = {random_.uniform(-0.4, 0.7), random_.uniform(-0.25, 0.25), random_.uniform(-0.8, 0.8)};
  for (double& part : goal.velocity) part = random_.chance(0.55) ? part : 0;
  goal.arms_rad.reset();
  if (!follows_route_ && random_.chance(0.4)) {
    JointVector pose_rad = pupil_.footstep.default_pose_rad;
    for (const int joint : {g1::kLeftShoulderPitch, g1::kRightShoulderPitch})
      pose_rad[joint] = random_.uniform(-1.8, 0.8);
    goal.arms_rad = Arms::of(pose_rad);
  }
  goal_ends_s_ = time_s_ + random_.uniform(1.5, 4);
}

void Trainee::choose_command() {
  Goal& goal = inputs_.goal;
  const bool pause = goal.kind != Goal::Kind::kStand && random_.chance(follows_route_ ? 0.1 : 0.2);
  goal.kind = pause ? Goal::Kind::kStand : follows_route_ ? Goal::Kind::kRoute : Goal::Kind::kVelocity;
  for (int axis = 0; axis < 3; ++axis) {
    goal.velocity[axis] = random_.chance(0.8) ? random_.uniform(kLeastVelocity[axis], kGreatestVelocity[axis]) : 0;
  }
  goal_ends_s_ = time_s_ + (pause ? random_.uniform(1.5, 4) : random_.uniform(0.7, 3));
}

Ending Trainee::ending() const {
  const double height_m = truth_.pelvis_m.z() - std::min(feet_[kLeft].ground_m, feet_[kRight].ground_m);
  const bool upright = (truth_.orientation * Vec3::UnitZ()).z() > 0.75 && height_m > 0.42;
  if (!upright || controller_.mode() != Mode::kBalancing || feet_[kLeft].has_fallen || feet_[kRight].has_fallen)
    return Ending::kFall;
  if (feet_[kLeft].touches_hazard || feet_[kRight].touches_hazard) return Ending::kHazard;
  const Route& route = floor_->route;
  const Vec2 along_m = truth_.pelvis_m.head<2>() - route.from_m;
  if (std::abs(along_m.y()) > route.width_m / 2) return follows_route_ ? Ending::kOutOfCorridor : Ending::kTimeUp;
  if (truth_.pelvis_m.x() > route.to_m.x() - 0.5) return Ending::kArrived;
  return time_s_ > kMaxEpisodeS || blocked_for_s_ > 1.5 || along_m.x() < -0.5 ? Ending::kTimeUp : Ending::kNone;
}

void Trainee::write_privileged(float* values) const {
  const Gait& gait = controller_.walker().gait();
  const Estimate& estimate = controller_.estimate();
  TermWriter out(values, kPrivilegedSize, estimate.yaw_rad + odom_in_world_.yaw_rad(), gait.swing_side());
  const Vec3 arc_error_m = true_arc_error_m(feet_, gait, odom_in_world_);
  const TrueFoot& swing = feet_[gait.swing_side()];
  const TrueFoot& planted = feet_[gait.stance_side()];
  const Vec3 capture_m = truth_.pelvis_m + truth_.imu_velocity_mps() / kPendulumRatePerS - planted.sole_m;
  out.add("capture_point", (out.planar(capture_m.head<2>()) - Vec2(0.08, 0.08)) * 10);
  out.add("spin", out.rotation_in_body(truth_.spin_radps) * 0.8);
  out.add("tilt", out.vector_in_body(truth_.orientation.conjugate() * Vec3::UnitZ()).head<2>() * 12);
  out.add("arc_error", out.spatial(with_z(odom_in_world_.rotate(arc_error_m.head<2>()), arc_error_m.z())) * 30);
  out.add("swing_velocity", out.spatial(swing.velocity_mps));
  out.add("stance_velocity", out.planar(planted.velocity_mps.head<2>()) * 5);
  out.add("danger", Vec2(swing.danger, planted.danger) * 4);
  out.add("clearance", Vec2(0.2 - swing.clearance_m, 0.2 - planted.clearance_m) * 8);
  out.add("map_error", out.planar(map_error_m_) * 50);
  out.add("scale", (scale_ - 0.6) * 3);
  out.add("goal", Vec2(follows_route_ ? 1 : -1, inputs_.goal.kind == Goal::Kind::kStand ? 1 : 0));
  out.add("edges", Vec2(kMaxEdgeM - swing.edge_m, kMaxEdgeM - planted.edge_m) * 10);
  out.add("heights", Vec2(swing.sole_m.z() - swing.ground_m, planted.sole_m.z() - planted.ground_m) * 15);
}

}  // namespace hazardctl
