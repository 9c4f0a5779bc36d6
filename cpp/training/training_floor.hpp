// A corridor for training: as it is, and as a camera might have mapped it.
#pragma once

#include "gait/floor_view.hpp"
#include "gait/goal.hpp"

namespace hazardctl {

struct TrainingFloor {
  // The world's frame is the grid's.
  TrainingFloor(const FloorGrid& true_grid, const FloorGrid& mapped_grid, const Route& route)
      : truth(true_grid),
        mapped(mapped_grid),
        route(route),
        look_ahead(mapped_grid, mapped, route.from_m.y(), route.width_m, route.speed_mps) {}

  FloorField truth;
  FloorField mapped;
  Route route;
  LookAhead look_ahead;
};

}  // namespace hazardctl
