// Everything round the footstep network: the gait, what the network sees, and what its action means.
#pragma once

#include "gait/reference.hpp"
#include "policy/arms.hpp"
#include "policy/term_writer.hpp"

namespace hazardctl {

class Walker {
 public:
  explicit Walker(FootstepSpec spec) : spec_(std::move(spec)) {}

  void reset(const Estimate& estimate);
  void take_over(const RobotState& state, const Estimate& estimate);  // From another kind of policy.
  void take_over(const Walker& other);                                // In mid-stride.

  // Advances the gait by `dt_s` and describes the result to the network.
  void observe(double dt_s, const RobotState& state, const Estimate& estimate, const FloorView& floor, const Goal& goal,
               TermLayout* layout = nullptr);
  const Observation& observation() const { return observation_; }

  // The joint targets for the network's answer to the last observation.
  JointVector act(const Action& action);

  void use(const FootstepSpec& spec) { spec_ = spec; }
  const FootstepSpec& spec() const { return spec_; }
  const Gait& gait() const { return gait_; }
  const Balance& balance() const { return balance_; }
  const Arms& arms() const { return arms_; }
  double pace() const { return pace_; }
  const JointVector& action() const { return action_; }

  static TermLayout observation_terms();

 private:
  void write_body(TermWriter& out, const RobotState& state, const Estimate& estimate) const;
  void write_gait(TermWriter& out, const Estimate& estimate, const Goal& goal) const;
  void write_floor(TermWriter& out, const FloorView& floor) const;
  void write_terrain(TermWriter& out, const Estimate& estimate, const FloorView& floor) const;
  Vec2 swing_foot_m(double phase_ahead) const;
  Vec2 balancing_foothold_m() const;

  FootstepSpec spec_;
  Gait gait_;
  Balance balance_;
  LegReference reference_;
  Arms arms_;
  bool in_hazard_ = false;
  Observation observation_ = Observation::Zero();
  double pace_ = 1;
  JointVector action_ = JointVector::Zero();
  // Averages see through sensor noise, and the slow ones reveal a payload or a steady force.
  Vec3 arc_error_m_ = Vec3::Zero();
  JointVector slow_action_ = JointVector::Zero();
  Vec3 slow_up_ = Vec3::UnitZ();
  Vec2 slow_pressure_m_ = Vec2::Zero();
  Vec3 last_gyro_radps_ = Vec3::Zero();
};

}  // namespace hazardctl
