// Packs named terms into a network's input, as seen from the pelvis's heading and with the swing foot on the left.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "policy/footstep_spec.hpp"

namespace hazardctl {

using TermLayout = std::vector<std::pair<std::string, int>>;

class TermWriter {
 public:
  // Lists the terms in `layout`, where one is given. Values past `size` are dropped.
  TermWriter(float* values, int size, double heading_rad, int swing_side, TermLayout* layout = nullptr)
      : values_(values),
        size_(size),
        heading_(Vec2::Zero(), heading_rad),
        sign_(side_sign(swing_side)),
        layout_(layout) {}

  template <class Derived>
  void add(const char* name, const Eigen::MatrixBase<Derived>& term) {
    if (layout_ != nullptr) layout_->emplace_back(name, term.size());
    for (Eigen::Index i = 0; i < term.size() && written_ < size_; ++i) {
      values_[written_++] = static_cast<float>(std::clamp<double>(term(i), -kLimit, kLimit));
    }
  }
  void add(const char* name, double term) { add(name, Eigen::Matrix<double, 1, 1>(term)); }

  double sign() const { return sign_; }
  Vec2 planar(const Vec2& in_odom) const { return heading_.unrotate(in_odom).cwiseProduct(Vec2(1, sign_)); }
  Vec3 spatial(const Vec3& in_odom) const { return with_z(planar(in_odom.head<2>()), in_odom.z()); }
  Vec3 vector_in_body(const Vec3& v) const { return {v.x(), sign_ * v.y(), v.z()}; }
  Vec3 rotation_in_body(const Vec3& v) const { return sign_ * vector_in_body(v); }
  double yaw(double yaw_rad) const { return sign_ * wrap_rad(yaw_rad - heading_.yaw_rad()); }

  Eigen::Matrix<double, kActedCount, 1> joints(const JointVector& values) const {
    return (sign_ > 0 ? values : mirror_joints(values))(kActedJoints);
  }

 private:
  static constexpr double kLimit = 6;

  float* values_;
  int size_;
  int written_ = 0;
  Pose2 heading_;
  double sign_;
  TermLayout* layout_;
};

}  // namespace hazardctl
