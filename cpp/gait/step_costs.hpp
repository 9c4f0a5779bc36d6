// What makes a step dear. The look-ahead and the choice of each step share these.
#pragma once

#include "gait/footstep.hpp"
#include "mapping/floor_field.hpp"

namespace hazardctl {

constexpr double kHazardCost = 200;
constexpr double kMinClearanceM = 0.012;
constexpr double kLiftMarginM = 0.02;
constexpr double kMaxRiseM = 0.225;

// The reachable footholds, in cells from the stance foot: along it, and across it towards the swing foot's side.
constexpr int kMinStepCells = -14, kMaxStepCells = 27;
constexpr int kCrossingWidthCells = -4, kMinWidthCells = 5, kMaxWidthCells = 20;
// A long step is followed by a short one: that keeps the speed down, and lets the robot stop between two gaps.
constexpr int kLongStepCells = 16, kShortStepCells = 10;
// Legs that splay both ways need more friction than a smooth floor has. This is for length plus width.
constexpr double kMaxSplayM = 0.68, kSplayCostPerM = 22;

// A long step leaves more speed than there is room to lose among furniture.
constexpr double kLungeCostPerM = 30;
inline double lunge_m(double length_m) { return std::max(0.0, length_m - 0.27); }

inline double length_cost(double length_m, double wanted_m) {
  // Steep near the wanted length, so that small gains do not change the robot's speed.
  const double error_m = std::abs(length_m - wanted_m);
  const double steep_m = std::min(error_m, 0.06);
  return 0.5 * square(error_m / 0.15) + 160 * steep_m * (error_m - steep_m / 2) +
         25 * std::max(0.0, std::abs(length_m) - 0.4) + 90 * std::max(0.0, length_m - 0.575);
}

inline double width_cost(double width_m, double wanted_m) {
  return 0.5 * square((width_m - wanted_m) / 0.07) + 40 * std::max(0.0, width_m - 0.38) +
         40 * std::max(0.0, kMinWidthCells * kCellM - width_m);
}

// For an array of rises, without branches so that it vectorises.
template <class Rises>
auto rise_costs(const Rises& rises_m, double length_m) {
  const auto long_and_high = static_cast<float>(400 * std::max(0.0, length_m - 0.35));
  return long_and_high * (rises_m.abs() - static_cast<float>(kMaxBumpM)).max(0.0F) +
         (1e5F * (rises_m.abs() - static_cast<float>(kMaxRiseM))).max(0.0F).min(static_cast<float>(kHazardCost));
}

inline double rise_cost(double rise_m, double length_m) {
  return rise_costs(Eigen::Array<float, 1, 1>(static_cast<float>(rise_m)), length_m)(0);
}

// `sole` is `field.under_sole(centre_m, forward)`, which callers already hold.
inline double foothold_cost(const FloorField& field, const SoleSample& sole, const Vec2& centre_m,
                            const Vec2& forward) {
  const double straddling = 40 * std::max(0.0, std::abs(sole.slope_m) - 0.015);
  if (sole.clearance_m > kMaxClearanceM - 0.05) return straddling;
  // The shin leans out over the toe, so tall things matter further ahead.
  const double barrier_m = std::max(sole.barrier_m, field.at(centre_m + 0.14 * forward).barrier_m);
  return straddling + 16 * std::exp(-std::max(sole.clearance_m, 0.0) / 0.05) +
         40 * std::max(0.0, barrier_m - sole.ground_m - 0.04) +
         (sole.clearance_m < kMinClearanceM ? kHazardCost - 300 * std::min(sole.clearance_m, 0.0) : 0);
}

inline double lift_cost(double lift_m) {
  return 25 * std::max(0.0, lift_m - kMinLiftM) + 150 * std::clamp(lift_m - 0.18, 0.0, 0.1) +
         (lift_m > kMaxLiftM ? kHazardCost / 2 : 0);
}

}  // namespace hazardctl
