// Chooses the next foothold: safe for the whole sole and the swing, good for balance and for the steps after it.
#pragma once

#include "gait/floor_view.hpp"
#include "gait/goal.hpp"

namespace hazardctl {

struct Stance {
  int swing_side = 0;
  Foothold planted;
  Foothold swing_from;
  double ground_m = 0;  // Under the planted foot, on the map.
  double phase = 0;
  double expected_step_s = kStepDurationS;
  Vec2 swing_now_m = Vec2::Zero();
  Vec2 capture_point_m = Vec2::Zero();   // Where the robot would have to stand to come to rest.
  double usual_step_s = kStepDurationS;  // The policy sets its own pace, and a velocity must allow for it.
  double steps_in_place = 0;             // Those that fight for balance count for less.
  bool was_blocked = false;
  bool balanced = false;  // At rest, so that the weight can still be shifted to suit any step.
};

struct StepPlan {
  Footstep step;
  Footstep next;
  Vec2 capture_shift_m = Vec2::Zero();  // Draws the weight away from a brink behind the heel.
  double cost = 0;
  bool safe = false;     // On ground seen to be safe, with a clear swing.
  bool closing = false;  // Brings the feet together, to stand.
  bool blocked = false;  // Closes because no safe step leads on.
  bool piloted = false;

  // A long or a high step keeps its time, and so does the one that leads up to it.
  double pace() const {
    return piloted && std::max(step.duration_s, next.duration_s) < kStepDurationS + 0.02 ? kPilotedPace : 1;
  }
};

// Where the capture point should be, in the odometry frame, when `plan.step` lands.
Vec2 landing_capture_point_m(const StepPlan& plan);

bool wants_to_walk(const Goal& goal, const Vec2& stance_m);

StepPlan plan_step(const Stance& stance, const FloorView& floor, const Goal& goal);

// In mid-swing: keeps `current` unless balance or the map has turned against it.
StepPlan revise_step(const StepPlan& current, const Stance& stance, const FloorView& floor, const Goal& goal);

}  // namespace hazardctl
