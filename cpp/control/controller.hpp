// The whole controller. It touches no clock, socket or file, so the robot, the benchmark and training all run it.
#pragma once

#include "control/balancer.hpp"
#include "control/leg_poser.hpp"
#include "safety/operator_watch.hpp"
#include "safety/robot_watch.hpp"

namespace hazardctl {

struct Inputs {
  RobotState state;
  double silence_s = 0;                           // Wall time since `state` arrived.
  OperatorAction action = OperatorAction::kNone;  // From a keyboard; the remote's are in `state`.
  FaultSet alarms;                                // What only the world outside can know.
  Console console = Console::kAbsent;
  Goal goal;
  bool goal_renewed = true;
  FloorView floor;
  std::optional<LegVector> left_leg_rad = std::nullopt;  // A new target, for calibration.
};

class Controller {
 public:
  Controller(const Policy& policy, const std::optional<Policy>& fallback, const Rules& rules);

  const JointCommand& tick(const Inputs& inputs) noexcept;

  // The parts of a tick, for training, which runs one network over many controllers. Where `sense` returns true,
  // `act` takes the network's answer to the walker's observation.
  bool sense(const Inputs& inputs) noexcept;
  void act(const float* action) noexcept { balancer_.act(action); }
  const JointCommand& command() noexcept;

  const Rules& rules() const { return rules_; }
  const Supervisor& supervisor() const { return supervisor_; }
  const RobotWatch& robot_watch() const { return robot_; }
  const OperatorWatch& operator_watch() const { return operator_; }
  const Balancer& balancer() const { return balancer_; }
  const Walker& walker() const { return balancer_.walker(); }
  Mode mode() const { return supervisor_.mode(); }
  Fault hold() const { return supervisor_.hold(); }
  bool balancing() const { return supervisor_.balancing(); }
  const RobotState& state() const { return state_; }  // The last sound one, with its legs filtered.
  const Estimate& estimate() const { return estimator_.estimate(); }
  int odometry_epoch() const { return odometry_epoch_; }  // Counts the times that it has begun to balance.

  // For a snapshot: every member but the rules, which replay may change.
  void keep(Archive& archive) {
    archive.plain(supervisor_, robot_, operator_, joint_filter_, estimator_, poser_, state_, command_, saturated_);
    archive.plain(ramp_from_rad_, arms_offset_rad_, entered_s_, floor_captured_s_, floor_arrived_s_, odometry_epoch_);
    archive.plain(has_state_, fresh_);
    balancer_.keep(archive);
  }

 private:
  double take_state(const Inputs& inputs);
  FloorView usable_floor(const FloorView& floor);
  FaultSet walking_faults(const FloorView& floor) const;
  bool room_to_crouch(const FloorView& floor) const;
  bool legs_ignored_ramp(const JointVector& measured_rad) const;
  double ramp_progress() const;
  void enter(Mode mode);
  bool balance(const FloorView& floor);

  Rules rules_;
  Supervisor supervisor_;
  RobotWatch robot_;
  OperatorWatch operator_;
  JointFilter joint_filter_;
  Estimator estimator_;
  Balancer balancer_;
  LegPoser poser_;
  RobotState state_;
  JointCommand command_;
  std::bitset<g1::kJoints> saturated_;
  JointVector ramp_from_rad_ = JointVector::Zero();
  JointVector arms_offset_rad_ = JointVector::Zero();
  double entered_s_ = 0;  // Into standing up, or into balancing.
  double floor_captured_s_ = 0;
  double floor_arrived_s_ = 0;
  int odometry_epoch_ = 0;
  bool has_state_ = false;
  bool fresh_ = false;
};

}  // namespace hazardctl
