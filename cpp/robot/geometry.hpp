// Small geometric helpers shared by the whole core.
#pragma once

#include <algorithm>
#include <cmath>

#include "robot/state.hpp"

namespace hazardctl {

constexpr double kPi = 3.14159265358979323846;

inline double square(double x) { return x * x; }
inline double clamp01(double x) { return std::clamp(x, 0.0, 1.0); }
inline double wrap_rad(double angle_rad) { return std::remainder(angle_rad, 2 * kPi); }
inline double smoothstep(double x) { return square(clamp01(x)) * (3 - 2 * clamp01(x)); }
inline double yaw_rad_of(const Mat3& rotation) { return std::atan2(rotation(1, 0), rotation(0, 0)); }
inline Mat3 yaw_rotation(double yaw_rad) { return Eigen::AngleAxisd(yaw_rad, Vec3::UnitZ()).toRotationMatrix(); }
inline Vec3 with_z(const Vec2& xy, double z) { return {xy.x(), xy.y(), z}; }

inline Quat rotation_from_vector(const Vec3& rotation_rad) {
  return Quat(Eigen::AngleAxisd(rotation_rad.norm(), rotation_rad.normalized()));
}

inline Vec3 rotation_vector_rad(const Quat& rotation) {
  const Eigen::AngleAxisd turn(rotation);
  return turn.angle() * turn.axis();
}

// How far along the segment, from 0 to 1, its nearest point lies.
template <class Vector>
double nearest_fraction(const Vector& from, const Vector& to, const Vector& point) {
  return clamp01((point - from).dot(to - from) / std::max((to - from).squaredNorm(), 1e-12));
}

// A frame on the floor, given in its parent frame.
class Pose2 {
 public:
  Pose2() = default;
  Pose2(const Vec2& origin_m, double yaw_rad)
      : origin_m_(origin_m), forward_(std::cos(yaw_rad), std::sin(yaw_rad)), yaw_rad_(yaw_rad) {}

  const Vec2& origin_m() const { return origin_m_; }
  const Vec2& forward() const { return forward_; }
  double yaw_rad() const { return yaw_rad_; }

  Pose2 moved_to(const Vec2& origin_m) const {
    Pose2 moved = *this;
    moved.origin_m_ = origin_m;
    return moved;
  }
  Vec2 rotate(const Vec2& local) const { return forward_ * local.x() + left() * local.y(); }
  Vec2 unrotate(const Vec2& parent) const { return {forward_.dot(parent), left().dot(parent)}; }
  Vec2 to_parent(const Vec2& local_m) const { return origin_m_ + rotate(local_m); }
  Vec2 to_local(const Vec2& parent_m) const { return unrotate(parent_m - origin_m_); }

 private:
  Vec2 left() const { return {-forward_.y(), forward_.x()}; }

  Vec2 origin_m_ = Vec2::Zero();
  Vec2 forward_ = Vec2::UnitX();
  double yaw_rad_ = 0;
};

}  // namespace hazardctl
