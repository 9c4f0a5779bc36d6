#include "mapping/floor_field.hpp"

#include <stdexcept>

namespace hazardctl {
namespace {

constexpr float kCell = static_cast<float>(kCellM);
constexpr float kFar = static_cast<float>(kMaxClearanceM);
constexpr int kBarrierCells = 2;    // The barrier keeps its full height for half a sole's width and a little more,
constexpr float kBarrierSlope = 4;  // and then falls away steeply.

// Three discs cover the sole.
constexpr double kDiscRadiusM = 0.04;
constexpr double kToeDiscM = g1::kSoleHalfLengthM - g1::kSoleHalfWidthM + 0.005;
constexpr double kSupportRadiusM = 0.035;  // This much round the sole's middle must rest on ground.
constexpr double kEdgeLeniency = 1.5;      // Brushing an edge does less harm than brushing a hazard.

// The border lies halfway between the centres of a cell inside and a cell outside.
Layer<float> signed_distance_m(const Layer<bool>& inside) {
  if (!inside.any()) return Layer<float>::Constant(inside.rows(), inside.cols(), kFar);
  constexpr int kReach = static_cast<int>(kMaxClearanceM / kCellM) + 1;
  return inside.select(kCell / 2 - distance_to_m(!inside, kReach), distance_to_m(inside, kReach) - kCell / 2)
      .min(kFar)
      .max(-kFar);
}

Layer<float> distance_to_higher_m(const Layer<float>& ground_m) {
  Layer<float> distance_m = Layer<float>::Constant(ground_m.rows(), ground_m.cols(), kCell / 2);
  Layer<float> highest_m = ground_m;
  for (int reach = 0; reach < static_cast<int>(kMaxEdgeM / kCellM); ++reach) {
    highest_m = dilated(std::move(highest_m), 1);
    distance_m += kCell * (highest_m <= ground_m + static_cast<float>(kMaxBumpM)).cast<float>();
  }
  return distance_m;
}

Layer<float> hazard_barrier_m(const FloorGrid& grid, const Layer<bool>& hazard) {
  const auto fall_m = [](int shift) {
    return kBarrierSlope * kCell * static_cast<float>(std::max(0, shift - kBarrierCells));
  };
  const Layer<float> depth_m = hazard.select(-grid.top_m - static_cast<float>(kHazardHeadroomM), 1e3F);
  return -spread_minimum(depth_m, kBarrierCells + 4, fall_m);
}

}  // namespace

Layer<float> distance_to_m(const Layer<bool>& cells, int reach_cells) {
  const auto squared_m2 = [](int shift) { return static_cast<float>(square(shift * kCellM)); };
  return spread_minimum((!cells).cast<float>(), reach_cells, squared_m2).sqrt();
}

FloorField::FloorField(const FloorGrid& grid) : cells_(grid.surface.rows(), grid.surface.cols()) {
  for (const Layer<float>* heights : {&grid.ground_m, &grid.top_m}) {
    if (heights->rows() != cells_.rows() || heights->cols() != cells_.cols()) {
      throw std::invalid_argument("the floor's layers differ in shape; give all three the same one");
    }
  }
  const auto where = [&](Surface surface) -> Layer<bool> { return grid.surface == std::uint8_t{surface}; };
  const Layer<float> clearance = signed_distance_m(where(kHazard));
  const Layer<float> seen_clearance = signed_distance_m(where(kUnseen));
  const Layer<float> ground = filled_from_nearest(grid.ground_m, where(kSafe) || where(kDoubtful));
  const Layer<float> barrier = hazard_barrier_m(grid, where(kHazard)).max(ground);
  const Layer<float> riser = distance_to_higher_m(ground);
  const Layer<float> edge = riser.min(distance_to_higher_m(-ground)).min(signed_distance_m(where(kDrop)));
  for (Eigen::Index i = 0; i < cells_.size(); ++i) {
    cells_(i) = {clearance(i), seen_clearance(i), ground(i), barrier(i), edge(i), riser(i)};
  }
}

const FloorField& FloorField::level_and_clear() {
  static const FloorField kField = [] {
    FloorField field;
    field.seen_clearance_beyond_m_ = kMaxClearanceM;
    return field;
  }();
  return kField;
}

FloorSample FloorField::at(const Vec2& point_m) const {
  const Vec2 cell = point_m / kCellM;
  if (!(cell.x() >= 0 && cell.y() >= 0 && cell.x() < cells_x() - 1 && cell.y() < cells_y() - 1)) {
    return {kMaxClearanceM, seen_clearance_beyond_m_, 0, 0, kMaxEdgeM, kMaxEdgeM};
  }
  using Values = Eigen::Array<float, 6, 1>;
  const int x = static_cast<int>(cell.x());
  const int y = static_cast<int>(cell.y());
  const auto u = static_cast<float>(cell.x() - x);
  const auto v = static_cast<float>(cell.y() - y);
  const auto corner = [&](int dx, int dy) { return Eigen::Map<const Values>(cells_(x + dx, y + dy).data()); };
  const Values mix =
      (1 - u) * ((1 - v) * corner(0, 0) + v * corner(0, 1)) + u * ((1 - v) * corner(1, 0) + v * corner(1, 1));
  return {mix[0], mix[1], mix[2], mix[3], mix[4], mix[5]};
}

SoleSample FloorField::under_sole(const Vec2& centre_m, const Vec2& forward) const {
  const FloorSample centre = at(centre_m);
  const FloorSample toe = at(centre_m + kToeDiscM * forward);
  const FloorSample heel = at(centre_m - kToeDiscM * forward);
  FloorSample worst = centre;
  for (const FloorSample* end : {&toe, &heel}) {
    worst.clearance_m = std::min(worst.clearance_m, end->clearance_m);
    worst.seen_clearance_m = std::min(worst.seen_clearance_m, end->seen_clearance_m);
    worst.barrier_m = std::max(worst.barrier_m, end->barrier_m);
    const double rise_m = end->ground_m - centre.ground_m;
    if (rise_m < kMaxBumpM) worst.ground_m = std::max(worst.ground_m, end->ground_m);
    // An end that overhangs lower ground is clear of the riser under it; one on higher ground is inside it.
    if (rise_m > -kMaxBumpM / 2) worst.riser_m = std::min(worst.riser_m, end->riser_m);
    if (rise_m > kMaxBumpM / 2 && std::abs(end->edge_m) < kToeDiscM && centre.riser_m < 2 * kToeDiscM) {
      worst.riser_m = -std::abs(end->edge_m);
    }
  }
  const double terrain_m = std::min(worst.riser_m - kDiscRadiusM, centre.edge_m - kSupportRadiusM);
  return {std::min(worst.clearance_m - kDiscRadiusM, terrain_m > 0.15 ? kMaxClearanceM : kEdgeLeniency * terrain_m),
          worst.clearance_m - kDiscRadiusM,
          worst.seen_clearance_m - kDiscRadiusM,
          worst.ground_m,
          worst.barrier_m,
          std::clamp(toe.ground_m - heel.ground_m, -kMaxBumpM, kMaxBumpM)};
}

double FloorField::passing_height_m(const Vec2& centre_m, const Vec2& forward) const {
  constexpr double kTipMarginM = 0.02;
  const Vec2 to_tip_m = (g1::kSoleHalfLengthM + kTipMarginM) * forward;
  const double tips_m = std::max(at(centre_m + to_tip_m).ground_m, at(centre_m - to_tip_m).ground_m);
  return std::max(under_sole(centre_m, forward).barrier_m, tips_m + 0.015);
}

}  // namespace hazardctl
