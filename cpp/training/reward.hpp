// What training pays for. It reads the simulator's truth.
#pragma once

#include "policy/walker.hpp"
#include "sim/sensors.hpp"
#include "training/training_floor.hpp"

namespace hazardctl {

constexpr float kFailureReward = -25;  // Beyond losing all that the episode had still to pay.

// In the world.
struct TrueFoot {
  Vec3 sole_m = Vec3::Zero();
  Mat3 rotation = Mat3::Identity();
  Vec3 velocity_mps = Vec3::Zero();
  double ground_m = 0;
  double clearance_m = 0;
  double edge_m = 0;
  double danger = 0;  // From 0 to 1, as a low foot nears a hazard or an edge.
  bool touches_hazard = false;
  bool stumbles = false;    // Its toe or heel is against a riser.
  bool has_fallen = false;  // Into a drop, or with its shin against the ground.
  std::array<Block, kBlocksPerFoot> near_blocks;
};

TrueFoot true_foot(int side, const TrueState& truth, const TrainingFloor& training_floor);

struct RewardInputs {
  const TrueState& truth;
  const std::array<TrueFoot, 2>& feet;
  const Gait& gait;
  const Pose2& odom_in_world;
  Vec2 wanted_velocity_mps;  // In the odometry frame.
  double pace;
  double action_change;  // Squared, of the action and of its difference.
  double action_jerk;
  double upper_body_action;
  bool dawdling;
};

// The swing foot's distance from its arc, measured from the stance foot, in the odometry frame.
Vec3 true_arc_error_m(const std::array<TrueFoot, 2>& feet, const Gait& gait, const Pose2& odom_in_world);

// About 1 for a good policy step.
double step_reward(const RewardInputs& in);

struct Landing {
  double miss_m;
  double
      first_plan_miss_m;  // The planner follows a robot that is off balance; this keeps the policy from leaning on it.
  double capture_miss_m;
  double height_m;
  double duration_s;
};

// Paid once a step, and in proportion to its duration so that quick steps earn no more.
double landing_reward(const Landing& landing);

}  // namespace hazardctl
