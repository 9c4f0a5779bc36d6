// One step, and the arc along which a foot takes it.
#pragma once

#include "robot/geometry.hpp"

namespace hazardctl {

constexpr double kStepDurationS = 0.36;
constexpr double kStepWidthM = 0.175;
constexpr double kStandWidthM = 0.23;
constexpr double kMinLiftM = 0.07;
constexpr double kMaxLiftM = 0.25;
constexpr double kPendulumRatePerS = 3.83;  // sqrt(g / height) of a centre of mass 0.67 m up.

struct Foothold {
  Vec2 position_m = Vec2::Zero();  // The middle of the sole, in the odometry frame.
  double yaw_rad = 0;
  double rise_m = 0;  // Above the ground under the stance foot.
};

struct Footstep {
  Foothold to;
  double lift_m = kMinLiftM;
  double duration_s = kStepDurationS;
  Vec2 bow_m = Vec2::Zero();  // How far the arc swings out, to pass round the other leg.
};

// A step's phase runs from 0 to 1, with both feet down at either end.
inline double swing_fraction(double phase) { return clamp01((phase - 0.05) / 0.9); }
inline double swing_lift(double phase) { return std::sin(kPi * swing_fraction(phase)); }

// A foot that climbs rises before it travels, and one that descends travels before it sinks.
inline double swing_travel(const Foothold& from, const Footstep& step, double phase) {
  const double climb = (step.to.rise_m - from.rise_m) / 0.25;
  const double start = 0.05 + 0.08 * clamp01(climb);
  return smoothstep((swing_fraction(phase) - start) / (0.92 - 0.14 * clamp01(-climb) - start));
}

// Where the sole should be; z counts from the ground under the stance foot.
inline Vec3 swing_point_m(const Foothold& from, const Footstep& step, double phase) {
  const double climb_m = step.to.rise_m - from.rise_m;
  const double fraction = swing_fraction(phase);
  const double climbed = smoothstep(climb_m > 0 ? fraction / 0.55 : (fraction - 0.35) / 0.65);
  const double lift = swing_lift(phase);
  return with_z(
      from.position_m + swing_travel(from, step, phase) * (step.to.position_m - from.position_m) + lift * step.bow_m,
      from.rise_m + climbed * climb_m + step.lift_m * lift);
}

inline double swing_yaw_rad(const Foothold& from, const Footstep& step, double phase) {
  return from.yaw_rad + swing_travel(from, step, phase) * wrap_rad(step.to.yaw_rad - from.yaw_rad);
}

}  // namespace hazardctl
