// What the camera has seen of the floor: height, hazard and age for each cell.
#pragma once

#include <vector>

#include "mapping/drift_tracker.hpp"
#include "mapping/surfaces.hpp"

namespace hazardctl {

constexpr double kArmingDiscM = 0.6;  // The camera cannot see round the feet; this much counts as clear until it does.

// Keeps the 12.8 m square round the robot, in fixed memory. Heights count from the floor on which it was armed.
class FloorMap {
 public:
  struct Cell {
    int x = 0;
    int y = 0;
    float votes = 0;             // For `ground_m`; zero where the ground is unseen.
    float ground_m = kNoHeight;  // None over a drop.
    float top_m = kNoHeight;     // Of the highest point in the cell, however thin.
    float hazard = 0;            // From 0 to 1: what colour says against stepping here.
    float hazard_weight = 0;
    float calm_top_m = kNoHeight;  // `top_m`, but for what has only just moved in.
    float capped_m = kNoHeight;    // `top_m`, when the air above it was last in view.
    float intruded_frames = 0;
    std::uint8_t holes = 0;  // Frames in a row that had no depth here.
    bool unjudged = false;   // Only depth has seen it, beyond the edge of the colour image.
    bool open_top = false;   // Something stands here whose top has always been out of view.
    double seen_s = 0;
  };

  explicit FloorMap(const Camera& camera);

  void add_pose(const BodyPose& pose) { history_.add(pose); }
  BodyPose latest_pose() const { return history_.latest(); }
  std::optional<BodyPose> pose_at(double time_s) const { return history_.at(time_s); }

  // False, with the map unchanged, for a frame that shows nothing, is no newer than the last, or has no known pose.
  // `among_walls` keeps what is known of a wall as the map drifts past its face. On stairs, that would blur the edges.
  bool fuse(const Percept& percept, bool among_walls = false);
  double newest_frame_s() const { return newest_frame_s_; }
  double walkway_m() const { return walkway_m_; }
  std::optional<double> intruder_s() const { return intruder_s_; }  // Of the last frame with one in the metre ahead.
  std::optional<double> standing_intruder_s() const { return standing_intruder_s_; }  // One that reaches the floor.
  Vec3 mount_error_rad() const { return view_.mount_error_rad(); }

  // Both in the odometry frame.
  Cell at(const Vec2& point_m) const;
  // With `wary`, whatever has an open top is tall. The camera sees only the foot of a wall that it passes at a
  // distance.
  FloorGrid window(const Pose2& grid_in_odom, int cells_x, int cells_y, bool wary = false) const;

 private:
  Cell find(const Vec2& in_map_m) const;
  Cell find(int x, int y) const;
  Cell& claim(int x, int y);
  void align(const Percept& percept, const BodyPose& pose);
  Layer<float> highest_points_m(int first_x, int first_y) const;
  void find_intruders(int first_x, int first_y, const Layer<float>& highest_m, const BodyPose& pose);
  void look_at(int x, int y, float highest_m, float highest_nearby_m, const Percept& percept, bool among_walls);
  void look_into_hole(int x, int y, const Percept& percept);
  float weight_of_view(const Vec3& point_m) const;

  CameraView view_;
  DriftTracker tracker_;
  Vec3 odom_in_map_m_ = Vec3::Zero();  // The cells stay with the floor while the odometry frame drifts over it.
  double walkway_m_ = 0;               // Under the stance foot, at the newest frame.
  Vec2 last_pelvis_m_ = Vec2::Zero();
  PoseHistory history_;
  std::vector<Cell> cells_;
  double newest_frame_s_;
  std::optional<double> intruder_s_;
  std::optional<double> standing_intruder_s_;
};

}  // namespace hazardctl
