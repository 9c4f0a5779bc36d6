// A corridor for training: as it is, and as a camera might have mapped it.
#pragma once

#include "gait/floor_view.hpp"
#include "gait/goal.hpp"
#include "training/ground_blocks.hpp"

namespace hazardctl {

struct TrainingFloor {
  // The world's frame is the grid's.
  TrainingFloor(const FloorGrid& true_grid, const FloorGrid& mapped_grid, std::vector<Block> blocks, const Route& route,
                bool roamable)
      : blocks(std::move(blocks)),
        true_grid(true_grid),
        truth(true_grid),
        mapped(mapped_grid),
        route(route),
        roamable(roamable),
        look_ahead(mapped_grid, mapped, route.from_m.y(), route.width_m, route.speed_mps) {}

  std::vector<Block> blocks;
  FloorGrid true_grid;
  FloorField truth;
  FloorField mapped;
  Route route;
  bool roamable;  // Can be walked in any direction.
  LookAhead look_ahead;
};

}  // namespace hazardctl
