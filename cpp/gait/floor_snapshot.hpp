// The work that is too big for a tick: the floor round the robot, ready to look up, and the look-ahead over it.
#pragma once

#include "gait/floor_view.hpp"
#include "gait/goal.hpp"
#include "mapping/floor_map.hpp"

namespace hazardctl {

// What a look-ahead was made for. One of no width stands for none.
struct Lane {
  bool steered = false;  // It runs along the robot's heading, not along a route.
  double centre_y_m = 0;
  double width_m = 0;
  double speed_mps = 0;                          // That its steps would give at the usual pace.
  std::optional<double> end_x_m = std::nullopt;  // Of a pilot's route.
};

// A recording holds all of it but `field` and `look_ahead`, which replay works out again.
struct FloorSnapshot {
  FloorSnapshot() = default;

  // For a route, the grid's x axis must run along it.
  FloorSnapshot(FloorGrid floor, const Pose2& grid_in_odom, const Goal& goal, double time_s);
  static FloorSnapshot of(const FloorMap& map, const Goal& goal, bool level_ground_only);
  void look_along(const Lane& wanted);

  // Offers the look-ahead only for the kind of walk that it was made for.
  FloorView view(const Goal& goal) const noexcept;

  FloorGrid grid;
  FloorField field;
  LookAhead look_ahead;
  Pose2 grid_in_odom;
  Lane lane;
  double time_s = 0;
  std::optional<double> intruder_s;
  Eigen::VectorXf sight;  // For the paper's policies: the teacher's maps, or a student's image features.
};

}  // namespace hazardctl
