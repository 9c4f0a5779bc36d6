// What the camera has seen of a level floor: height, hazard and age for each cell.
#pragma once

#include <vector>

#include "mapping/drift_tracker.hpp"

namespace hazardctl {

constexpr double kArmingDiscM = 0.6;  // The camera cannot see round the feet; this much counts as clear until it does.

// Keeps the 12.8 m square round the robot, in fixed memory.
class FloorMap {
 public:
  struct Cell {
    int x = 0;
    int y = 0;
    float weight = 0;  // Zero where unseen.
    float hazard = 0;  // From 0 to 1: what colour or depth says against stepping here.
    float top_m = 0;   // The height of what stands here, by depth.
    double seen_s = 0;
  };

  explicit FloorMap(const Camera& camera);

  void add_pose(const BodyPose& pose) { history_.add(pose); }
  BodyPose latest_pose() const { return history_.latest(); }

  // False, with the map unchanged, for a frame that shows nothing, is no newer than the last, or has no known pose.
  bool fuse(const Percept& percept);
  double newest_frame_s() const { return newest_frame_s_; }

  // Both in the odometry frame.
  Cell at(const Vec2& point_m) const;
  FloorGrid window(const Pose2& grid_in_odom, int cells_x, int cells_y) const;

 private:
  Cell find(int x, int y) const;
  bool is_hazard(const Cell& cell) const;
  Cell& claim(int x, int y);
  Layer<float> raised_tops_m(int first_x, int first_y) const;

  CameraView view_;
  DriftTracker tracker_;
  Vec2 odom_in_map_m_ = Vec2::Zero();  // The cells stay with the floor while the odometry frame drifts over it.
  PoseHistory history_;
  std::vector<Cell> cells_;
  double newest_frame_s_;
};

}  // namespace hazardctl
