// Where the robot was over the last moments, so that a late frame is placed by the pose at its capture.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "robot/geometry.hpp"

namespace hazardctl {

// In the odometry frame.
struct BodyPose {
  double time_s = 0;
  Vec3 pelvis_m = Vec3::Zero();
  Quat orientation = Quat::Identity();
  JointVector q_rad = JointVector::Zero();
  double leg_noise_m = 0;
  double ground_m = 0;  // Under the stance foot.
};

class PoseHistory {
 public:
  void add(const BodyPose& pose) {
    if (!poses_.empty() && pose.time_s <= poses_.back().time_s) return;
    poses_.push_back(pose);
    while (poses_.front().time_s < pose.time_s - kSpanS) poses_.pop_front();
  }

  BodyPose latest() const { return poses_.empty() ? BodyPose() : poses_.back(); }

  // Nothing for a time that the history does not cover.
  std::optional<BodyPose> at(double time_s) const {
    const auto after = std::partition_point(poses_.begin(), poses_.end(),
                                            [time_s](const BodyPose& pose) { return pose.time_s <= time_s; });
    if (after == poses_.begin() || after == poses_.end()) return std::nullopt;
    const BodyPose& before = *(after - 1);
    const double part = (time_s - before.time_s) / (after->time_s - before.time_s);
    return BodyPose{time_s,
                    before.pelvis_m + part * (after->pelvis_m - before.pelvis_m),
                    before.orientation.slerp(part, after->orientation),
                    before.q_rad + part * (after->q_rad - before.q_rad),
                    after->leg_noise_m,
                    after->ground_m};
  }

 private:
  static constexpr double kSpanS = 2;
  std::deque<BodyPose> poses_;
};

}  // namespace hazardctl
