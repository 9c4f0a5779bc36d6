#include "safety/operator_watch.hpp"

namespace hazardctl {
namespace {

constexpr double kRemoteLostS = 2.995;  // A little short of its deadline.
constexpr double kGoalLapsesS = 0.18;   // The last command may have taken over 10 ms to reach the loop.
constexpr double kStickDeadZone = 0.12;

Vec3 past_dead_zone(const Remote& remote) {
  const Eigen::Array3d sticks = Eigen::Map<const Eigen::Array3f>(remote.sticks.data()).cast<double>();
  return sticks.sign() * ((sticks.abs() - kStickDeadZone) / (1 - kStickDeadZone)).max(0.0).min(1.0);
}

bool is_sound(const Goal& goal) {
  const Route& route = goal.route;
  return std::isfinite(goal.crouch_m + goal.velocity.norm() + goal.arms_rad.value_or(ArmsVector::Zero()).norm() +
                       route.from_m.norm() + route.to_m.norm() + route.width_m + route.speed_mps);
}

}  // namespace

void OperatorWatch::update(double dt_s, const Remote& remote, Console console, const Goal& goal, bool renewed,
                           const Rules& rules) {
  faults_ = {};
  read_buttons(remote);
  check_presence(dt_s, remote, console, rules);
  // One value that is not finite would reach the policy and its stand-in alike, and drop the robot.
  const Goal stand{Goal::Kind::kStand, 0, Vec3::Zero(), {}, goal_.arms_rad};
  choose_goal(dt_s, remote, is_sound(goal) ? goal : stand, renewed, rules);
}

void OperatorWatch::go_on() {
  remote_expected_ = console_expected_ = overridden_ = false;
  goal_dismissed_ = true;
}

// Stops count whatever else is held. Steps towards motion count only alone, since chords are the firmware's.
void OperatorWatch::read_buttons(const Remote& remote) {
  const auto pressed = [&](unsigned chord) { return remote.buttons == chord && (last_buttons_ & chord) != chord; };
  action_ = pressed(Remote::kX | Remote::kY) ? OperatorAction::kConfirmHanging
            : pressed(Remote::kStart)        ? OperatorAction::kStandUp
            : pressed(Remote::kA)            ? OperatorAction::kBalance
                                             : OperatorAction::kNone;
  faults_.add(Fault::kRemoteEstop, remote.says_estop());
  faults_.add(Fault::kStop, remote.holds(Remote::kSelect));
  if (remote.heard) last_buttons_ = remote.buttons;
}

void OperatorWatch::check_presence(double dt_s, const Remote& remote, Console console, const Rules& rules) {
  remote_silent_s_ = remote.heard ? 0 : remote_silent_s_ + dt_s;
  if (remote.heard) remote_alive_ = remote_expected_ = true;
  if (remote_silent_s_ > kRemoteLostS) remote_alive_ = false;
  if (console != Console::kSilent) console_expected_ = console == Console::kAlive;
  faults_.add(Fault::kRemoteSilent, remote_expected_ && !remote_alive_);
  faults_.add(Fault::kConsoleSilent, console_expected_ && console == Console::kSilent);
  faults_.add(Fault::kNoOperator, rules.hardware && !remote_alive_ && console != Console::kAlive);
}

void OperatorWatch::choose_goal(double dt_s, const Remote& remote, const Goal& goal, bool renewed, const Rules& rules) {
  goal_age_s_ = renewed ? 0 : goal_age_s_ + dt_s;
  if (renewed) goal_dismissed_ = false;
  const bool lapsed = goal_age_s_ > kGoalLapsesS;
  const bool wanted = goal.moves() && !goal_dismissed_;
  const Vec3 sticks = past_dead_zone(remote);
  const bool steering = !sticks.isZero(0);
  // Letting go of the sticks must not hand the robot back to the program that they stopped.
  overridden_ = wanted && (overridden_ || steering);
  faults_.add(Fault::kSticksHeld, steering);
  faults_.add(Fault::kSticksTookOver, overridden_);
  faults_.add(Fault::kCommandLapsed, wanted && lapsed && !overridden_);

  goal_ = goal;
  if (!wanted || overridden_) goal_.kind = Goal::Kind::kStand;
  if (steering) {
    goal_.kind = Goal::Kind::kVelocity;
    goal_.piloted = false;  // The sticks keep their look-ahead when they take over from the pilot.
    goal_.velocity = sticks.cwiseProduct(Vec3(rules.max_speed_mps, rules.max_speed_mps, rules.max_turn_radps));
  }
  goal_.velocity.head<2>() /= std::max(1.0, goal_.velocity.head<2>().norm() / rules.max_speed_mps);
  goal_.velocity.z() = std::clamp(goal_.velocity.z(), -rules.max_turn_radps, rules.max_turn_radps);
  goal_.velocity = goal_.velocity.cwiseMax(Vec3(kLeastVelocity.data())).cwiseMin(Vec3(kGreatestVelocity.data()));
  goal_.route.speed_mps = std::min(goal_.route.speed_mps, rules.max_speed_mps);
  goal_.route.max_turn_radps = rules.max_turn_radps;
}

}  // namespace hazardctl
