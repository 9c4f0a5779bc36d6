// What makes a step dear. The look-ahead and the choice of each step share these.
#pragma once

#include "gait/footstep.hpp"
#include "mapping/floor_field.hpp"

namespace hazardctl {

constexpr double kHazardCost = 200;
constexpr double kMinClearanceM = 0.012;
constexpr double kLiftMarginM = 0.02;

// The reachable footholds, in cells from the stance foot: along it, and across it towards the swing foot's side.
constexpr int kMinStepCells = -12, kMaxStepCells = 20;
constexpr int kMinWidthCells = 5, kMaxWidthCells = 18;

inline double stride_cost(const Vec2& step_m, const Vec2& wanted_m) {
  return 0.5 * square((step_m.x() - wanted_m.x()) / 0.13) + 0.5 * square((step_m.y() - wanted_m.y()) / 0.07) +
         60 * std::max(0.0, step_m.norm() - 0.44);
}

// `sole` is `field.under_sole(centre_m, forward)`, which callers already hold.
inline double foothold_cost(const FloorField& field, const FloorSample& sole, const Vec2& centre_m,
                            const Vec2& forward) {
  if (sole.clearance_m > kMaxClearanceM - 0.05) return 0;
  // The shin leans out over the toe, so tall things matter further ahead.
  const double barrier_m = std::max(sole.barrier_m, field.at(centre_m + 0.14 * forward).barrier_m);
  return 16 * std::exp(-std::max(sole.clearance_m, 0.0) / 0.05) + 40 * std::max(0.0, barrier_m - sole.ground_m - 0.04) +
         (sole.clearance_m < kMinClearanceM ? kHazardCost : 0);
}

inline double lift_cost(double lift_m) {
  return 25 * std::max(0.0, lift_m - kMinLiftM) + 150 * std::clamp(lift_m - 0.18, 0.0, 0.1) +
         (lift_m > kMaxLiftM ? kHazardCost / 2 : 0);
}

}  // namespace hazardctl
