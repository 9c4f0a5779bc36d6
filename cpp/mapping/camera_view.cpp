#include "mapping/camera_view.hpp"

#include <Eigen/Cholesky>
#include <stdexcept>
#include <vector>

namespace hazardctl {
namespace {

constexpr double kMinUsableShare = 0.2;
constexpr double kMinFloorShare = 0.25;
constexpr double kMaxFitRangeM = 2.2;
constexpr double kMaxFloorTiltRad = 0.25;
constexpr double kMaxFloorOffsetM = 0.08;
constexpr int kFitStride = 11;
constexpr double kOnLinkRad = 0.09, kNearLinkRad = 0.3;
constexpr int kSpillPx = 5;

// z = slope . (x, y) + offset, for points measured from the floor under the camera.
std::optional<Vec3> fit_floor(const std::vector<Vec3>& points_m) {
  Vec3 plane = Vec3::Zero();
  // The band narrows on to the largest surface near the expected floor.
  for (const double band_m : {0.2, 0.1, 0.05, 0.03, 0.02, 0.015}) {
    Mat3 normal = 1e-3 * Mat3::Identity();
    Vec3 moment = Vec3::Zero();
    double inliers = 0;
    for (const Vec3& point_m : points_m) {
      const Vec3 row = with_z(point_m.head<2>(), 1);
      if (std::abs(point_m.z() - plane.dot(row)) > band_m) continue;
      normal += row * row.transpose();
      moment += row * point_m.z();
      ++inliers;
    }
    if (inliers < std::max(50.0, kMinFloorShare * static_cast<double>(points_m.size()))) return std::nullopt;
    plane = normal.llt().solve(moment);
  }
  if (plane.head<2>().norm() > kMaxFloorTiltRad || std::abs(plane.z()) > kMaxFloorOffsetM) return std::nullopt;
  return plane;
}

}  // namespace

CameraView::CameraView(const Camera& camera) : camera_(camera), rays_(3, Eigen::Index{camera.width} * camera.height) {
  for (Eigen::Index pixel = 0; pixel < pixels(); ++pixel) {
    const Eigen::Index row = pixel / camera.width;
    const Vec2 at_px(pixel % camera.width, row);
    rays_.col(pixel) = with_z((at_px - camera.centre_px).cwiseQuotient(camera.focal_px), 1).cast<float>();
  }
  directions_ = rays_.colwise().normalized().transpose();
}

bool CameraView::place(const Percept& percept, const BodyPose& pose) {
  for (const Layer<float>* image : {&percept.depth_m, &percept.hazard, &percept.brightness}) {
    if (image->rows() != camera_.height || image->cols() != camera_.width) {
      throw std::invalid_argument("the image is " + std::to_string(image->cols()) + "x" +
                                  std::to_string(image->rows()) + "; resize it to the camera's " +
                                  std::to_string(camera_.width) + "x" + std::to_string(camera_.height));
    }
  }
  const auto depth_m = percept.depth_m.reshaped<Eigen::RowMajor>();
  usable_ = depth_m > 0 && depth_m.isFinite() && percept.hazard.reshaped<Eigen::RowMajor>().isFinite();
  points_m_ = rays_.array().rowwise() * depth_m.transpose();
  mask_robot(pose);
  if (static_cast<double>(usable_.count()) < kMinUsableShare * static_cast<double>(pixels())) return false;

  level(percept, Eigen::Translation3d(pose.pelvis_m) * pose.orientation);
  points_m_ = camera_in_odom_.cast<float>() * points_m_;
  return true;
}

void CameraView::move(const Vec2& shift_m) {
  camera_in_odom_.pretranslate(with_z(shift_m, 0));
  points_m_.colwise() += with_z(shift_m, 0).cast<float>();
}

// Hides the robot, so that neither its depth nor its colour is taken for a hazard. Joints are noisy and the mount is a
// few degrees off, so it also hides whatever is about as near as a link and lies roughly its way.
void CameraView::mask_robot(const BodyPose& pose) {
  const auto links = link_poses(pose.q_rad);
  Pose3 mount = camera_.in_pelvis;
  mount.linear() = mount_correction_ * mount.linear();
  const Pose3 camera_from_pelvis = mount.inverse();
  const double half_view_rad = std::acos(directions_.col(2).minCoeff());
  const Eigen::ArrayXf ranges_m = points_m_.colwise().norm();
  Layer<bool> robot = Layer<bool>::Zero(camera_.height, camera_.width);
  Eigen::Map<Eigen::Array<bool, Eigen::Dynamic, 1>> is_robot(robot.data(), pixels());
  for (const g1::Capsule& capsule : g1::kCapsuleTable) {
    const Vec3 from_m = camera_from_pelvis * (links[capsule.link] * to_vec3(capsule.from_m));
    const Vec3 to_m = camera_from_pelvis * (links[capsule.link] * to_vec3(capsule.to_m));
    const int spans = 1 + static_cast<int>((to_m - from_m).norm() / 0.1);
    for (int i = 0; i <= spans; ++i) {
      const Vec3 centre_m = from_m + (to_m - from_m) * i / spans;
      const double radius_rad = std::asin(std::min(1.0, capsule.radius_m / centre_m.norm()));
      const Vec3 direction = centre_m.normalized();
      if (direction.z() <= 0 || std::acos(direction.z()) - radius_rad - kNearLinkRad > half_view_rad) continue;
      const Eigen::ArrayXf cosines = directions_ * direction.cast<float>();
      const auto within = [&](double margin_rad) {
        return cosines > static_cast<float>(std::cos(radius_rad + margin_rad));
      };
      const auto as_near = usable_ && ranges_m < static_cast<float>(centre_m.norm() + 0.03);
      is_robot = is_robot || within(kOnLinkRad) || (within(kNearLinkRad) && as_near);
    }
  }
  // The hazard model's outline spills a little over a link's edge.
  for (int i = 0; i < kSpillPx; ++i) {
    const Layer<bool> before = robot;
    const Eigen::Index rows = robot.rows() - 1;
    const Eigen::Index columns = robot.cols() - 1;
    robot.topRows(rows) = robot.topRows(rows) || before.bottomRows(rows);
    robot.bottomRows(rows) = robot.bottomRows(rows) || before.topRows(rows);
    robot.leftCols(columns) = robot.leftCols(columns) || before.rightCols(columns);
    robot.rightCols(columns) = robot.rightCols(columns) || before.leftCols(columns);
  }
  usable_ = usable_ && !is_robot;
}

// The floor itself is the best measure of the camera's tilt and height: it cancels both the IMU's noise and the mount's
// error. Where too little floor shows, the estimated pose stands.
void CameraView::level(const Percept& percept, const Pose3& pelvis_in_odom) {
  camera_in_odom_ = pelvis_in_odom * camera_.in_pelvis;
  camera_in_odom_.linear() = pelvis_in_odom.linear() * mount_correction_ * camera_.in_pelvis.linear();
  const Vec3 below_camera_m = with_z(camera_in_odom_.translation().head<2>(), 0);
  std::vector<Vec3> samples_m;
  for (Eigen::Index pixel = 0; pixel < pixels(); pixel += kFitStride) {
    const Vec3 sample_m = camera_in_odom_ * point_m(pixel) - below_camera_m;
    if (usable_[pixel] && percept.hazard(pixel) < 0.5 && sample_m.norm() < kMaxFitRangeM) samples_m.push_back(sample_m);
  }
  const std::optional<Vec3> plane = fit_floor(samples_m);
  if (!plane) return;

  const Vec3 up = with_z(-plane->head<2>(), 1).normalized();
  const Vec3 turn_rad = up.cross(Vec3::UnitZ());
  camera_in_odom_.linear() = rotation_from_vector(turn_rad) * camera_in_odom_.linear();
  camera_in_odom_.translation().z() = (camera_in_odom_.translation().z() - plane->z()) * up.z();
  frames_levelled_ = std::min(frames_levelled_ + 1, 20);
  const Vec3 in_pelvis_rad = pelvis_in_odom.linear().transpose() * turn_rad;
  mount_correction_ = (rotation_from_vector(in_pelvis_rad / frames_levelled_) * mount_correction_).normalized();
}

std::optional<Eigen::Index> CameraView::pixel_towards(const Vec3& point_m) const {
  const Vec3 in_camera_m = camera_in_odom_.linear().transpose() * (point_m - camera_in_odom_.translation());
  if (!(in_camera_m.z() > 0.05)) return std::nullopt;
  const Vec2 at_px =
      camera_.centre_px + camera_.focal_px.cwiseProduct(in_camera_m.head<2>()) / in_camera_m.z() + Vec2::Constant(0.5);
  if (at_px.minCoeff() < 0 || at_px.x() >= camera_.width || at_px.y() >= camera_.height) return std::nullopt;
  const Eigen::Index pixel =
      static_cast<Eigen::Index>(at_px.y()) * camera_.width + static_cast<Eigen::Index>(at_px.x());
  return usable_[pixel] ? std::optional(pixel) : std::nullopt;
}

}  // namespace hazardctl
