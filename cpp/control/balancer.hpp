// Runs the user's policy at its rate, and hands the robot to the shipped one when that fails or must crouch.
#pragma once

#include <memory>
#include <variant>

#include "policy/inference.hpp"
#include "policy/velocity_walker.hpp"
#include "policy/walker.hpp"

namespace hazardctl {

struct Policy {
  std::variant<FootstepSpec, VelocitySpec> spec;
  std::shared_ptr<Inference> network;  // Without one, the caller plays it.
};

// What a network had to say in one tick. Whether a slow one has answered yet is an input like any other.
struct Reply {
  static constexpr int kSize = g1::kJoints;

  std::optional<Answer> answer;  // None where it was not asked.
  std::array<float, kSize> output{};
};

class Balancer {
 public:
  // `fallback` is a footstep policy. Throws std::invalid_argument where a network does not fit its spec.
  Balancer(const Policy& policy, const std::optional<Policy>& fallback);

  void start(const RobotState& state, const Estimate& estimate);

  // True where it has made a new observation, which `think` or `act` must then answer.
  bool observe(const RobotState& state, const Estimate& estimate, const FloorView& floor, const Goal& goal);
  void think(bool observed);
  void act(const float* action);

  // A velocity policy cannot crouch, so once it has stopped walking the shipped one takes over.
  void prepare_to_crouch(const RobotState& state, const Estimate& estimate);

  const JointCommand& rest() const { return rest_; }  // The user's policy's default pose and gains.
  const JointCommand& command() const { return command_; }
  const Walker& walker() const { return walker_; }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): on_velocity() checks it.
  const Arms& arms() const { return on_velocity() ? velocity_->arms() : walker_.arms(); }
  const std::optional<VelocityWalker>& velocity_walker() const { return velocity_; }
  bool blind() const { return velocity_ && velocity_->spec().sight_size == 0; }
  bool sees(const FloorView& floor) const { return velocity_ ? velocity_->sees(floor) : floor.field != nullptr; }
  bool blocked() const;
  bool stepping() const;
  bool crouched() const;
  bool acted() const { return acted_; }  // Since the last `observe`.
  bool replaced() const { return replaced_; }
  bool failed() const { return failed_; }
  const Reply& reply() const { return reply_; }  // In the last `think`.
  bool has_fallback() const { return fallback_spec_.has_value(); }

  // For a snapshot: every member that outlasts a tick. The policy stays this one's, whichever the snapshot had.
  void keep(Archive& archive) {
    archive.plain(walker_, command_, unanswered_since_s_, due_s_, observed_s_, on_fallback_, pending_, acted_);
    archive.plain(replaced_, failed_);
    if (velocity_) velocity_->keep(archive);
    if (archive.loads()) walker_.use(on_fallback_ ? fallback_spec_.value_or(own_spec_) : own_spec_);
  }
  bool coherent() const {  // A snapshot from a file may not be.
    return (has_fallback() || !on_fallback_) && static_cast<unsigned>(walker_.gait().swing_side()) < 2;
  }

 private:
  bool on_velocity() const { return velocity_ && !on_fallback_; }
  void fall_back(const RobotState& state, const Estimate& estimate);
  void restart_schedule(double time_s);

  std::shared_ptr<Inference> network_;
  std::shared_ptr<Inference> fallback_network_;
  FootstepSpec own_spec_;
  std::optional<FootstepSpec> fallback_spec_;
  Walker walker_;
  std::optional<VelocityWalker> velocity_;
  JointCommand rest_;
  JointCommand command_;
  Reply reply_;
  std::optional<double> unanswered_since_s_;
  double due_s_ = 0;
  double observed_s_ = 0;
  bool on_fallback_ = false;
  bool pending_ = false;
  bool acted_ = false;
  bool replaced_ = false;
  bool failed_ = false;
};

}  // namespace hazardctl
