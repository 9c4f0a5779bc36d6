#include "mapping/floor_field.hpp"

#include <stdexcept>

namespace hazardctl {
namespace {

constexpr float kCell = static_cast<float>(kCellM);
constexpr float kFar = static_cast<float>(kMaxClearanceM);
constexpr int kBarrierCells = 2;    // The barrier keeps its full height for half a sole's width and a little more,
constexpr float kBarrierSlope = 4;  // and then falls away steeply.

// Replaces each value by the least, within `reach` cells along each axis in turn, of a value plus its penalty.
template <class Penalty>
Layer<float> spread_minimum(Layer<float> values, int reach, Penalty penalty) {
  for (int axis = 0; axis < 2; ++axis) {
    Layer<float> least = values;
    for (int shift = 1; shift <= reach && shift < values.rows(); ++shift) {
      const Eigen::Index kept = values.rows() - shift;
      least.topRows(kept) = least.topRows(kept).min(values.bottomRows(kept) + penalty(shift));
      least.bottomRows(kept) = least.bottomRows(kept).min(values.topRows(kept) + penalty(shift));
    }
    values = least.transpose();
  }
  return values;
}

Layer<float> distance_to_m(const Layer<bool>& cells) {
  const auto squared_m2 = [](int shift) { return static_cast<float>(square(shift * kCellM)); };
  const int reach = static_cast<int>(kMaxClearanceM / kCellM) + 1;
  return spread_minimum((!cells).cast<float>(), reach, squared_m2).sqrt();
}

// The border lies halfway between the centres of a cell inside and a cell outside.
Layer<float> signed_distance_m(const Layer<bool>& inside) {
  return inside.select(kCell / 2 - distance_to_m(!inside), distance_to_m(inside) - kCell / 2).min(kFar).max(-kFar);
}

Layer<float> barrier_m(const FloorGrid& grid, const Layer<bool>& hazard) {
  const auto fall_m = [](int shift) {
    return kBarrierSlope * kCell * static_cast<float>(std::max(0, shift - kBarrierCells));
  };
  const Layer<float> depth_m = hazard.select(-grid.top_m - static_cast<float>(kHazardHeadroomM), 1e3F);
  return (-spread_minimum(depth_m, kBarrierCells + 4, fall_m)).max(grid.ground_m);
}

}  // namespace

FloorField::FloorField(const FloorGrid& grid) : cells_(grid.surface.rows(), grid.surface.cols()) {
  for (const Layer<float>* heights : {&grid.ground_m, &grid.top_m}) {
    if (heights->rows() != cells_.rows() || heights->cols() != cells_.cols()) {
      throw std::invalid_argument("the floor's layers differ in shape; give all three the same one");
    }
  }
  const Layer<bool> hazard = grid.surface == std::uint8_t{kHazard};
  const Layer<float> clearance = signed_distance_m(hazard);
  const Layer<float> seen_clearance = signed_distance_m(grid.surface == std::uint8_t{kUnseen});
  const Layer<float> barrier = barrier_m(grid, hazard);
  for (Eigen::Index i = 0; i < cells_.size(); ++i) {
    cells_(i) = {clearance(i), seen_clearance(i), grid.ground_m(i), barrier(i)};
  }
}

FloorSample FloorField::at(const Vec2& point_m) const {
  const Vec2 cell = point_m / kCellM;
  if (!(cell.x() >= 0 && cell.y() >= 0 && cell.x() < cells_x() - 1 && cell.y() < cells_y() - 1)) {
    return {kMaxClearanceM, -kMaxClearanceM, 0, 0};
  }
  const int x = static_cast<int>(cell.x());
  const int y = static_cast<int>(cell.y());
  const auto u = static_cast<float>(cell.x() - x);
  const auto v = static_cast<float>(cell.y() - y);
  const auto corner = [&](int dx, int dy) { return Eigen::Map<const Eigen::Array4f>(cells_(x + dx, y + dy).data()); };
  const Eigen::Array4f mix =
      (1 - u) * ((1 - v) * corner(0, 0) + v * corner(0, 1)) + u * ((1 - v) * corner(1, 0) + v * corner(1, 1));
  return {mix[0], mix[1], mix[2], mix[3]};
}

FloorSample FloorField::under_sole(const Vec2& centre_m, const Vec2& forward) const {
  // Three discs cover the sole.
  constexpr double kRadiusM = 0.04;
  const Vec2 to_toe_m = forward * (g1::kSoleHalfLengthM - g1::kSoleHalfWidthM + 0.005);
  FloorSample worst = at(centre_m);
  for (const FloorSample& end : {at(centre_m + to_toe_m), at(centre_m - to_toe_m)}) {
    worst.clearance_m = std::min(worst.clearance_m, end.clearance_m);
    worst.seen_clearance_m = std::min(worst.seen_clearance_m, end.seen_clearance_m);
    worst.barrier_m = std::max(worst.barrier_m, end.barrier_m);
  }
  worst.clearance_m -= kRadiusM;
  worst.seen_clearance_m -= kRadiusM;
  return worst;
}

}  // namespace hazardctl
