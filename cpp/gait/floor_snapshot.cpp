#include "gait/floor_snapshot.hpp"

#include "mapping/keep_out.hpp"

namespace hazardctl {
namespace {

constexpr int kCellsBehind = 44, kCellsAhead = 116, kCellsAside = 60;
constexpr double kSteeredWidthM = 1.2;  // How much floor the look-ahead may use when someone steers.

}  // namespace

FloorSnapshot::FloorSnapshot(FloorGrid floor, const Pose2& grid_in_odom, const Goal& goal, double time_s)
    : grid(std::move(floor)), field(grid), grid_in_odom(grid_in_odom), time_s(time_s) {
  if (goal.kind != Goal::Kind::kRoute) return;
  const Route& route = goal.route;
  const auto end_x_m = goal.piloted ? std::optional(grid_in_odom.to_local(route.to_m).x()) : std::nullopt;
  look_along({false, grid_in_odom.to_local(route.from_m).y(), route.width_m, route.speed_mps / goal.pace(), end_x_m});
}

void FloorSnapshot::look_along(const Lane& wanted) {
  lane = wanted;
  look_ahead = lane.width_m > 0 ? LookAhead(grid, field, lane.centre_y_m, lane.width_m, lane.speed_mps, lane.end_x_m)
                                : LookAhead();
}

FloorSnapshot FloorSnapshot::of(const FloorMap& map, const Goal& goal, bool level_ground_only) {
  const BodyPose pose = map.latest_pose();
  const Pose2 axes = goal.kind == Goal::Kind::kRoute
                         ? goal.route.frame()
                         : Pose2(Vec2::Zero(), yaw_rad_of(pose.orientation.toRotationMatrix()));
  // Whole cells, so that the floor does not shimmer from one snapshot to the next.
  const Vec2 robot_cell = (axes.to_local(pose.pelvis_m.head<2>()) / kCellM).array().round();
  const Pose2 grid_in_odom(axes.to_parent((robot_cell - Vec2(kCellsBehind, kCellsAside)) * kCellM), axes.yaw_rad());
  FloorGrid grid = map.window(grid_in_odom, kCellsBehind + kCellsAhead, 2 * kCellsAside + 1, goal.piloted);
  if (goal.piloted) keep_from_under_tables(grid, map.walkway_m(), Vec2(kCellsBehind, kCellsAside));
  keep_body_clear(grid, map.walkway_m(), goal.arms_rad);
  if (level_ground_only) keep_to_level(grid, map.walkway_m());
  FloorSnapshot snapshot(std::move(grid), grid_in_odom, goal, map.newest_frame_s());
  // A pilot passes close by low tables, and keeps its own distance from them.
  snapshot.intruder_s = goal.piloted ? map.standing_intruder_s() : map.intruder_s();
  if (goal.heads_forward()) {
    snapshot.look_along({true, grid_in_odom.to_local(pose.pelvis_m.head<2>()).y(), kSteeredWidthM, goal.velocity.x()});
  }
  return snapshot;
}

FloorView FloorSnapshot::view(const Goal& goal) const noexcept {
  const auto on_centre_line = [&](const Vec2& point_m) {
    return std::abs(grid_in_odom.to_local(point_m).y() - lane.centre_y_m) < kCellM;
  };
  const bool same_route = goal.kind == Goal::Kind::kRoute && !look_ahead.empty() && !lane.steered &&
                          on_centre_line(goal.route.from_m) && on_centre_line(goal.route.to_m) &&
                          grid_in_odom.forward().dot(goal.route.to_m - goal.route.from_m) > 0;
  return {field.cells_x() > 0 ? &field : nullptr,
          same_route || (lane.steered && goal.heads_forward()) ? &look_ahead : nullptr,
          grid_in_odom,
          time_s,
          intruder_s,
          &sight};
}

}  // namespace hazardctl
