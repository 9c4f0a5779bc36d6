// A tick's window on the latest snapshot of the floor, in the odometry frame.
#pragma once

#include "gait/look_ahead.hpp"

namespace hazardctl {

// Owns nothing, so that the loop never frees memory. Without a field, all ground is unseen.
struct FloorView {
  const FloorField* field = nullptr;
  const LookAhead* look_ahead = nullptr;  // Made for the route that the grid's x axis follows.
  Pose2 grid_in_odom;
  double time_s = 0;                                // When the camera took the newest frame in it.
  std::optional<double> intruder_s = std::nullopt;  // The last frame in which something had moved in ahead.
  const Eigen::VectorXf* sight = nullptr;           // For a policy that reads the floor by itself.

  const FloorField& floor() const {
    static const FloorField kNothingSeen;
    return field != nullptr ? *field : kNothingSeen;
  }

  FloorSample at(const Vec2& point_m) const { return floor().at(grid_in_odom.to_local(point_m)); }
  SoleSample under_sole(const Vec2& centre_m, const Vec2& forward) const {
    return floor().under_sole(grid_in_odom.to_local(centre_m), grid_in_odom.unrotate(forward));
  }
  double passing_height_m(const Vec2& centre_m, const Vec2& forward) const {
    return floor().passing_height_m(grid_in_odom.to_local(centre_m), grid_in_odom.unrotate(forward));
  }
};

}  // namespace hazardctl
