// What the controller tells the map, the video and the benchmark about one tick.
#pragma once

#include "control/controller.hpp"
#include "mapping/pose_history.hpp"

namespace hazardctl {

struct Telemetry {
  Mode mode = Mode::kDamped;
  Hold hold = Hold::kNone;
  BodyPose pose;  // Meaningful from the moment the robot stands.
  int steps_taken = 0;
  int stance_side = 0;
  Foothold target;
  Foothold next_target;
  Foothold landed_plan;  // Where the stance foot was meant to land, as planned when it lifted.

  bool balancing() const { return mode == Mode::kStanding || mode == Mode::kWalking; }
};

inline Telemetry telemetry_of(const Controller& controller) noexcept {
  const Estimate& estimate = controller.estimate();
  const Gait& gait = controller.walker().gait();
  const BodyPose pose{controller.state().time_s, estimate.pelvis_m,    Quat(estimate.pelvis_rotation),
                      controller.state().q_rad,  estimate.leg_noise_m, estimate.feet[gait.stance_side()].sole_m.z()};
  return {controller.mode(),   controller.hold(),     pose, gait.steps_taken(), gait.stance_side(), gait.plan().step.to,
          gait.plan().next.to, gait.last_first_plan()};
}

}  // namespace hazardctl
