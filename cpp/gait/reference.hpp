// A model-based guess at the joint targets, which the policy corrects. It treats the robot as an inverted pendulum.
#pragma once

#include "gait/gait.hpp"

namespace hazardctl {

// In the odometry frame.
struct Balance {
  Vec2 capture_point_m = Vec2::Zero();
  Vec2 wanted_capture_point_m = Vec2::Zero();  // When this stage of the gait ends.
  Vec2 free_capture_point_m = Vec2::Zero();    // Where it would be by then with a slack ankle.
  Vec2 pressure_in_sole_m = Vec2::Zero();      // The centre of pressure that steers it, from the middle of the sole.
  double swing_load = 0.5;                     // The share of the weight on the swing foot.
  double pace = 1;                             // The step rate that brings the sideways sway to its mark.
};

Balance balance_for(const Gait& gait);

class LegReference {
 public:
  void reset(const JointVector& pose_rad) { pose_rad_ = pose_rad; }

  // The pose that puts the feet where the gait wants them, and the targets that hold it against the expected loads.
  void update(const Gait& gait, const Estimate& estimate, const Balance& balance, double pace, const JointVector& kp);

  const JointVector& pose_rad() const { return pose_rad_; }
  JointVector target_rad() const { return pose_rad_ + load_offset_rad_; }

 private:
  JointVector pose_rad_ = JointVector::Zero();
  JointVector load_offset_rad_ = JointVector::Zero();
};

}  // namespace hazardctl
