// One robot in training: the real controller behind noisy sensors, with its goals, rewards and episodes.
#pragma once

#include <vector>

#include "control/controller.hpp"
#include "training/reward.hpp"
#include "training/training_floor.hpp"

namespace hazardctl {

constexpr int kPrivilegedSize = 28;

enum class Ending : std::uint8_t { kNone, kTimeUp, kArrived, kFall, kHazard, kOutOfCorridor };

struct StepResult {
  double reward = 0;
  Ending ending = Ending::kNone;
  double landing_miss_m = -1;  // Negative unless a foot has just landed.
};

using FloorBank = std::vector<std::shared_ptr<const TrainingFloor>>;

// The footstep policy, unless there is a `velocity` one. That is paid by the caller, from what the batch publishes.
struct Pupil {
  FootstepSpec footstep;
  std::optional<VelocitySpec> velocity;
  bool has_expert = false;  // A footstep walker follows the velocity policy's robot, and says what it would do.
};

class Trainee {
 public:
  Trainee(Pupil pupil, double scale, std::uint64_t seed);

  // Starts an episode, standing; the simulator must take up `truth()`.
  void reset(const FloorBank& floors);
  void act(const float* action);
  void tick(double dt_s);  // After the simulator has moved `truth()` on.
  StepResult score();      // After the tick that ends a policy step.

  TrueState& truth() { return truth_; }
  Controller& controller() { return controller_; }
  Walker& expert() { return expert_; }
  const TrainingFloor& floor() const { return *floor_; }
  const TrueFoot& foot(int side) const { return feet_[side]; }
  int floor_index() const { return floor_index_; }
  void write_privileged(float* values) const;

 private:
  bool place();
  void advise();
  void pay(StepResult& result);
  void choose_goal();
  void choose_command();
  void follow_map();
  void update_truth();
  Landing landing() const;
  Vec2 wanted_velocity_mps() const;
  Ending ending() const;

  Pupil pupil_;
  double scale_;
  Random random_;
  Controller controller_;
  Walker expert_;
  Sensors sensors_;
  std::shared_ptr<const TrainingFloor> floor_;
  int floor_index_ = 0;
  TrueState truth_;
  std::array<TrueFoot, 2> feet_;
  Inputs inputs_;
  Pose2 odom_in_world_;
  Vec2 map_error_m_ = Vec2::Zero();
  Vec2 map_bias_m_ = Vec2::Zero();
  bool follows_route_ = true;
  double time_s_ = 0;
  double goal_ends_s_ = 0;
  double step_began_s_ = 0;
  double blocked_for_s_ = 0;
  int steps_scored_ = 0;
  StepPlan plan_before_tick_;
  Vec2 planted_before_tick_m_ = Vec2::Zero();
  std::array<JointVector, 3> actions_{};  // Newest first.
};

}  // namespace hazardctl
