#include "control/balancer.hpp"

#include <stdexcept>

namespace hazardctl {
namespace {

constexpr double kClockSlackS = 5e-4;
constexpr double kMaxOverdueS = 0.04;
constexpr double kStoppedAfterS = 1.0;

void require_fit(const Inference* network, int least_inputs, int most_inputs, int outputs) {
  if (network == nullptr) return;
  if (network->input_size() < least_inputs || network->input_size() > most_inputs ||
      network->output_size() != outputs) {
    throw std::invalid_argument("the network maps " + std::to_string(network->input_size()) + " values to " +
                                std::to_string(network->output_size()) + ", where this policy maps " +
                                (least_inputs < most_inputs ? "at most " : "") + std::to_string(most_inputs) + " to " +
                                std::to_string(outputs));
  }
}

template <class Spec>
JointCommand rest_of(const Spec& spec) {
  return {spec.default_pose_rad, spec.kp, spec.kd};
}

}  // namespace

Balancer::Balancer(const Policy& policy, const std::optional<Policy>& fallback)
    : network_(policy.network), walker_(own_spec_) {
  if (const auto* spec = std::get_if<VelocitySpec>(&policy.spec)) {
    velocity_.emplace(*spec);
    const auto inputs = static_cast<int>(spec->inputs.size()) + spec->sight_size;
    require_fit(network_.get(), inputs, inputs, static_cast<int>(spec->outputs.size()));
    rest_ = rest_of(*spec);
    own_spec_.default_pose_rad = spec->default_pose_rad;  // The arms' offset always counts from the walker's pose.
  } else {
    own_spec_ = std::get<FootstepSpec>(policy.spec);
    require_fit(network_.get(), 0, kObservationSize, kActionSize);
    rest_ = rest_of(own_spec_);
  }
  if (!fallback) return;
  fallback_spec_ = std::get<FootstepSpec>(fallback->spec);
  fallback_network_ = fallback->network;
  require_fit(fallback_network_.get(), 0, kObservationSize, kActionSize);
}

void Balancer::start(const RobotState& state, const Estimate& estimate) {
  on_fallback_ = replaced_ = failed_ = false;
  command_ = rest_;
  walker_ = Walker(own_spec_);
  walker_.reset(estimate);
  if (velocity_) velocity_->reset();
  restart_schedule(state.time_s);
}

void Balancer::restart_schedule(double time_s) {
  due_s_ = observed_s_ = time_s;
  unanswered_since_s_.reset();
  pending_ = false;
}

void Balancer::fall_back(const RobotState& state, const Estimate& estimate) {
  failed_ = on_fallback_ || !fallback_spec_;
  if (on_fallback_ || !fallback_spec_) return;
  on_fallback_ = true;
  const Walker before = walker_;
  walker_ = Walker(*fallback_spec_);
  velocity_ ? walker_.take_over(state, estimate) : walker_.take_over(before);
  command_ = {command_.q_rad, fallback_spec_->kp, fallback_spec_->kd};
  restart_schedule(state.time_s);
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): on_velocity() checks it.
void Balancer::prepare_to_crouch(const RobotState& state, const Estimate& estimate) {
  if (on_velocity() && fallback_spec_ && velocity_->resting_s() > kStoppedAfterS) fall_back(state, estimate);
}

bool Balancer::observe(const RobotState& state, const Estimate& estimate, const FloorView& floor, const Goal& goal) {
  acted_ = false;
  if (unanswered_since_s_ && state.time_s + kClockSlackS >= *unanswered_since_s_ + kMaxOverdueS) {
    fall_back(state, estimate);
    replaced_ = !failed_;
  }
  if (failed_ || pending_ || state.time_s + kClockSlackS < due_s_) return false;

  // After a gap the schedule starts afresh, so that no burst follows.
  const double period_s = on_velocity() ? velocity_->spec().period_s : kPolicyPeriodS;
  due_s_ = std::max(due_s_ + period_s, state.time_s + period_s / 2);
  const double dt_s = std::min(state.time_s - observed_s_, 2 * period_s);
  observed_s_ = state.time_s;
  if (!unanswered_since_s_) unanswered_since_s_ = state.time_s;
  if (on_velocity()) {
    velocity_->observe(dt_s, state, estimate, goal, floor);
  } else {
    Goal allowed = goal;
    if (on_fallback_) allowed.kind = Goal::Kind::kStand;
    walker_.observe(dt_s, state, estimate, floor, allowed);
  }
  return true;
}

void Balancer::think(bool observed) {
  reply_ = {};
  Inference* network = (on_fallback_ ? fallback_network_ : network_).get();
  if (network == nullptr || (!observed && !pending_)) return;
  const float* observation = on_velocity() ? velocity_->observation().data() : walker_.observation().data();
  float* action = reply_.output.data();
  const Answer answer = observed ? network->run(observation, action) : network->collect(action);
  reply_.answer = answer;
  pending_ = answer == Answer::kPending;
  if (answer == Answer::kReady) act(action);
}

// A bad answer is discarded before it can reach a walker's memory.
void Balancer::act(const float* action) {
  const auto size = on_velocity() ? static_cast<Eigen::Index>(velocity_->spec().outputs.size()) : kActionSize;
  if (!Eigen::Map<const Eigen::VectorXf>(action, size).allFinite()) return;
  const JointVector target_rad = on_velocity() ? velocity_->act(action) : walker_.act(Action(action));
  if (!target_rad.allFinite()) return;
  command_.q_rad = target_rad;
  unanswered_since_s_.reset();
  acted_ = true;
}

bool Balancer::blocked() const { return on_velocity() ? velocity_->barred() : walker_.gait().blocked(); }

bool Balancer::stepping() const {
  return on_velocity() ? velocity_->stepping() : walker_.gait().stage() != Gait::Stage::kStanding;
}
// NOLINTEND(bugprone-unchecked-optional-access)

bool Balancer::crouched() const {
  return !on_velocity() && !stepping() && walker_.gait().pelvis_height_m() < kPelvisHeightM - kMaxCrouchM + 1e-3;
}

}  // namespace hazardctl
