// The floor as the gait reads it: distances and heights that take one look-up each.
#pragma once

#include <cstdint>

#include "robot/geometry.hpp"

namespace hazardctl {

constexpr double kCellM = 0.025;
constexpr double kMaxClearanceM = 0.3;
constexpr double kHazardHeadroomM = 0.03;  // A sole nearer than this above a hazard has touched it.

// Cell (x, y) has its centre at (x, y) * kCellM in the grid's frame.
template <class T>
using Layer = Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Doubtful ground is safe to the planner, but the look-ahead goes round it where that costs little.
enum Surface : std::uint8_t { kUnseen, kSafe, kHazard, kDoubtful };

struct FloorGrid {
  Layer<std::uint8_t> surface;
  Layer<float> ground_m;
  Layer<float> top_m;  // The height of a hazard's top, where there is one.
};

struct FloorSample {
  double clearance_m;       // To the nearest hazard; negative inside one.
  double seen_clearance_m;  // To the nearest unseen ground.
  double ground_m;
  double barrier_m;  // The height at which a foot passes here; the ground's, away from hazards.
};

class FloorField {
 public:
  FloorField() = default;
  explicit FloorField(const FloorGrid& grid);

  int cells_x() const { return static_cast<int>(cells_.rows()); }
  int cells_y() const { return static_cast<int>(cells_.cols()); }

  // Beyond the grid lies unseen ground.
  FloorSample at(const Vec2& point_m) const;

  // The worst values under a whole sole that points along the unit vector `forward`.
  FloorSample under_sole(const Vec2& centre_m, const Vec2& forward) const;

 private:
  using Cell = std::array<float, 4>;  // FloorSample's members, side by side for the cache.
  Layer<Cell> cells_;
};

}  // namespace hazardctl
