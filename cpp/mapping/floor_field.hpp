// The floor as the gait reads it: distances and heights that take one look-up each.
#pragma once

#include <cstdint>
#include <utility>

#include "mapping/layer.hpp"

namespace hazardctl {

constexpr double kCellM = 0.025;
constexpr double kMaxClearanceM = 0.3;
constexpr double kMaxEdgeM = 0.2;
constexpr double kHazardHeadroomM = 0.03;  // A sole nearer than this above a hazard has touched it.
constexpr double kMaxBumpM = 0.065;        // A sole may straddle this much; more makes an edge.
// Depth passes through clear plastic, so whatever colour finds may be as tall as a fallen bottle.
constexpr float kLeastTopM = 0.07F;

// Doubtful ground is safe to the planner, but the look-ahead goes round it where that costs little.
// A drop has been seen to be empty at the height of the ground round it: a sole may overhang it, but not stand on it.
enum Surface : std::uint8_t { kUnseen, kSafe, kHazard, kDoubtful, kDrop };

// Cell (x, y) has its centre at (x, y) * kCellM in the grid's frame.
struct FloorGrid {
  Layer<std::uint8_t> surface;
  Layer<float> ground_m;  // Read only where the surface is safe or doubtful.
  Layer<float> top_m;     // The height of a hazard's top, where there is one.

  std::pair<int, int> nearest_cell(const Vec2& point_m) const {
    const auto index = [](double along_m, Eigen::Index cells) {
      return static_cast<int>(std::max(0.0, std::min(along_m / kCellM + 0.5, static_cast<double>(cells - 1))));
    };
    return {index(point_m.x(), surface.rows()), index(point_m.y(), surface.cols())};
  }
};

// From each cell to the nearest of `cells`. Those beyond `reach_cells` on either axis count as 1 m away.
Layer<float> distance_to_m(const Layer<bool>& cells, int reach_cells);

struct FloorSample {
  double clearance_m;       // To the nearest hazard; negative inside one.
  double seen_clearance_m;  // To the nearest unseen ground.
  double ground_m;          // Where there is none to stand on, that of the nearest safe place.
  double barrier_m;         // The height at which a foot passes here; the ground's, away from hazards.
  double edge_m;            // To the nearest edge, up or down; negative over a drop.
  double riser_m;           // To the nearest edge that leads up.
};

// The worst values under a whole sole.
struct SoleSample {
  double clearance_m;  // From hazards, risers and brinks alike.
  double hazard_clearance_m;
  double seen_clearance_m;
  double ground_m;
  double barrier_m;
  double slope_m;  // How much higher the ground is under the toe than under the heel.
};

class FloorField {
 public:
  FloorField() = default;
  explicit FloorField(const FloorGrid& grid);
  static const FloorField& level_and_clear();  // What a blind robot has to believe.

  int cells_x() const { return static_cast<int>(cells_.rows()); }
  int cells_y() const { return static_cast<int>(cells_.cols()); }

  // Beyond the grid lies unseen ground.
  FloorSample at(const Vec2& point_m) const;

  // For a sole that points along the unit vector `forward`.
  SoleSample under_sole(const Vec2& centre_m, const Vec2& forward) const;
  double passing_height_m(const Vec2& centre_m, const Vec2& forward) const;  // Over hazards and edges alike.

 private:
  using Cell = std::array<float, 6>;  // FloorSample's members, side by side for the cache.
  Layer<Cell> cells_;
  double seen_clearance_beyond_m_ = -kMaxClearanceM;
};

}  // namespace hazardctl
