#include "control/controller.hpp"

#include "control/torque_limit.hpp"

namespace hazardctl {
namespace {

constexpr double kLongestStepS = 0.1;
constexpr double kMaxMapSilenceS = 0.295;
constexpr double kMaxMapAgeS = 0.5;  // Since capture, so it includes the camera's and perception's latency.
constexpr double kIntruderLingersS = 1;
constexpr double kCrouchRoomM = 0.55, kCrouchLevelM = 0.07;

}  // namespace

Controller::Controller(const Policy& policy, const std::optional<Policy>& fallback, const Rules& rules)
    : rules_(rules), supervisor_(rules.starts_itself), balancer_(policy, fallback) {
  rules_.blind |= balancer_.blind();
}

const JointCommand& Controller::tick(const Inputs& inputs) noexcept {
  const bool observed = sense(inputs);
  if (balancing()) balancer_.think(observed);
  return command();
}

bool Controller::sense(const Inputs& inputs) noexcept {
  const double dt_s = take_state(inputs);
  const FloorView floor = usable_floor(inputs.floor);
  // A stop button counts even in a state that is otherwise of no use.
  operator_.update(dt_s, inputs.state.remote, inputs.console, inputs.goal, inputs.goal_renewed, rules_);

  Situation now{dt_s, inputs.alarms | robot_.faults() | operator_.faults()};
  now.action = inputs.action != OperatorAction::kNone ? inputs.action : operator_.action();
  if (rules_.calibrating && now.action == OperatorAction::kBalance) now.action = OperatorAction::kNone;
  now.ramp_done = fresh_ && mode() == Mode::kStandingUp && ramp_progress() >= 1;
  now.faults.add(Fault::kNotResponding, now.ramp_done && legs_ignored_ramp(inputs.state.q_rad));
  if (balancing()) now.faults = now.faults | walking_faults(floor);
  now.room_to_crouch = mode() == Mode::kSettling && room_to_crouch(floor);
  now.crouched = balancer_.crouched();

  const Mode before = mode();
  supervisor_.step(now);
  if (mode() != before) enter(mode());
  if (supervisor_.accepted() == OperatorAction::kBalance) {
    operator_.go_on();
    robot_.forget_slope();
  }
  if (rules_.calibrating && mode() == Mode::kHolding) {
    poser_.update(dt_s, inputs.left_leg_rad, supervisor_.faults(), balancer_.rest().q_rad);
  }
  return balancing() && fresh_ && balance(mode() != before ? usable_floor(inputs.floor) : floor);
}

// Returns the robot's time since the last one. A short gap is ridden out on the last command.
double Controller::take_state(const Inputs& inputs) {
  fresh_ = robot_.admit(inputs.state, inputs.silence_s, supervisor_.stiff(), rules_);
  if (!fresh_) return 0;
  const double dt_s = has_state_ ? inputs.state.time_s - state_.time_s : -1;
  state_ = inputs.state;
  const g1::Variant& variant = g1::variant_of(state_.mode_machine);
  for (int joint = g1::kWaistYaw; joint < g1::kJoints; ++joint) {
    if (!variant.has_joint(joint)) state_.q_rad[joint] = state_.dq_radps[joint] = 0;
  }
  // The filter goes by what the motors were told, which in a dry run is nothing.
  if (!rules_.dry_run) joint_filter_.apply(state_, command_);
  if (!has_state_) enter(mode());
  has_state_ = true;
  dt_s < 0 ? estimator_.reset(state_, balancer_.rest().q_rad) : estimator_.update(state_);
  // Unfiltered, since the filter takes a broken encoder for a noisy one and hides it.
  robot_.update(inputs.state, estimate(), saturated_, balancing(), rules_);
  // The ramp must not leap with the robot's clock, or after a pause of this computer.
  if (mode() == Mode::kStandingUp) entered_s_ += std::max(0.0, dt_s - kLongestStepS);
  return std::clamp(dt_s, 0.0, kLongestStepS);
}

// A map from before this start lies in another odometry frame. So does one from the future: the robot has restarted.
FloorView Controller::usable_floor(const FloorView& floor) {
  if (rules_.blind) return {&FloorField::level_and_clear(), nullptr, {}, state_.time_s};
  if (rules_.hardware && floor.time_s > state_.time_s + kMaxMapAgeS) return {};
  if (floor.time_s != floor_captured_s_ || floor.time_s >= state_.time_s) floor_arrived_s_ = state_.time_s;
  floor_captured_s_ = floor.time_s;
  return floor.time_s >= entered_s_ ? floor : FloorView();
}

FaultSet Controller::walking_faults(const FloorView& floor) const {
  FaultSet faults;
  faults.add(Fault::kPolicyFailed, balancer_.failed());
  faults.add(Fault::kPolicyReplaced, balancer_.replaced());
  if (!operator_.goal().moves()) return faults;
  faults.add(Fault::kEstimateInvalid, !estimate().valid && robot_.reports_torque());
  faults.add(Fault::kNoSafeStep, balancer_.blocked());
  if (rules_.blind) return faults;
  faults.add(Fault::kMapStale, !balancer_.sees(floor) || state_.time_s - floor.time_s > kMaxMapAgeS ||
                                   state_.time_s - floor_arrived_s_ > kMaxMapSilenceS);
  faults.add(Fault::kIntruder, floor.intruder_s && floor.time_s - *floor.intruder_s < kIntruderLingersS);
  return faults;
}

bool Controller::room_to_crouch(const FloorView& floor) const {
  const auto& [left, right] = estimate().feet;
  const Vec2 middle_m = (left.sole_m + right.sole_m).head<2>() / 2;
  const double ground_m = floor.at(middle_m).ground_m;
  bool room = balancer_.stepping() || std::abs(left.sole_m.z() - right.sole_m.z()) < kCrouchLevelM;
  for (int spoke = 0; spoke < 12; ++spoke) {
    for (const double share : {0.35, 0.7, 1.0}) {
      const FloorSample there = floor.at(Pose2(middle_m, spoke * kPi / 6).to_parent({share * kCrouchRoomM, 0}));
      // Ground under a hazard has the height of the nearest safe place, so only steps and drops count here.
      room &= there.seen_clearance_m < 0 || (there.edge_m > 0 && std::abs(there.ground_m - ground_m) < kCrouchLevelM);
    }
  }
  return room;
}

double Controller::ramp_progress() const {
  return rules_.stand_up_duration_s > 0 ? (state_.time_s - entered_s_) / rules_.stand_up_duration_s : 1;
}

// By the encoders' own readings: the filter for noisy ones assumes that the motors obey.
bool Controller::legs_ignored_ramp(const JointVector& measured_rad) const {
  const auto legs_rad = [&](const JointVector& q_rad) { return (q_rad - ramp_from_rad_).head<g1::kWaistYaw>().norm(); };
  const double asked_rad = legs_rad(balancer_.rest().q_rad);
  return !rules_.dry_run && asked_rad > 0.4 && legs_rad(measured_rad) < 0.2 * asked_rad;
}

void Controller::enter(Mode mode) {
  if (mode == Mode::kStandingUp) {
    entered_s_ = state_.time_s;
    ramp_from_rad_ = state_.q_rad;
    poser_ = {};
  } else if (mode == Mode::kBalancing) {
    entered_s_ = state_.time_s;
    ++odometry_epoch_;
    arms_offset_rad_.setZero();
    estimator_.reset(state_, balancer_.rest().q_rad);
    estimator_.update(state_);
    balancer_.start(state_, estimate());
  }
}

bool Controller::balance(const FloorView& floor) {
  Goal goal = operator_.goal();
  if (!supervisor_.may_walk()) goal.kind = Goal::Kind::kStand;
  if (mode() == Mode::kSettling) goal.crouch_m = supervisor_.crouching() ? kMaxCrouchM : 0;
  // Whoever has a hand on a paused robot does not expect its arms to move either.
  goal.arms_frozen = !supervisor_.may_walk();
  if (supervisor_.crouching()) balancer_.prepare_to_crouch(state_, estimate());
  if (!balancer_.observe(state_, estimate(), floor, goal)) return false;
  if (balancer_.arms().offset_rad() != arms_offset_rad_) {
    arms_offset_rad_ = balancer_.arms().offset_rad();
    estimator_.move_upper_body(walker().spec().default_pose_rad + arms_offset_rad_);
  }
  return true;
}

const JointCommand& Controller::command() noexcept {
  if (!supervisor_.stiff() || !has_state_) {
    command_ = damping_command();
  } else if (balancing()) {
    command_ = balancer_.command();
  } else {
    command_ = balancer_.rest();
    command_.q_rad = ramp_from_rad_ + smoothstep(std::min(ramp_progress(), 1.0)) * (command_.q_rad - ramp_from_rad_);
    leg_of(command_.q_rad, kLeft) += poser_.offset_rad();
  }
  saturated_ = limit_torque(state_, command_);
  return command_;
}

}  // namespace hazardctl
