#include "mapping/floor_map.hpp"

#include <limits>

namespace hazardctl {
namespace {

constexpr unsigned kSideCells = 512;
constexpr double kMaxRangeM = 2.6;
constexpr int kRangeCells = static_cast<int>(kMaxRangeM / kCellM);
constexpr double kMaxObstacleM = 1.4;  // The robot's height.
constexpr float kKeptWeight = 0.8F;    // Of earlier views, at each new one; a hazard that has gone is soon forgotten.
constexpr float kHazardAbove = 0.3F, kDoubtfulAbove = 0.08F;

std::size_t slot(int x, int y) {
  return static_cast<unsigned>(x) % kSideCells * kSideCells + static_cast<unsigned>(y) % kSideCells;
}

int nearest_cell(double position_m) { return static_cast<int>(std::floor(position_m / kCellM + 0.5)); }

}  // namespace

FloorMap::FloorMap(const Camera& camera)
    : view_(camera),
      cells_(std::size_t{kSideCells} * kSideCells),
      newest_frame_s_(std::numeric_limits<double>::lowest()) {
  const int radius = nearest_cell(kArmingDiscM);
  for (int x = -radius; x <= radius; ++x) {
    for (int y = -radius; y <= radius; ++y) {
      if (x * x + y * y <= radius * radius) claim(x, y).weight = 1e-4F;
    }
  }
}

bool FloorMap::fuse(const Percept& percept) {
  std::optional<BodyPose> pose = history_.at(percept.capture_time_s);
  if (!pose || percept.capture_time_s <= newest_frame_s_) return false;
  pose->pelvis_m.head<2>() += odom_in_map_m_;
  if (!view_.place(percept, *pose)) return false;
  newest_frame_s_ = percept.capture_time_s;
  const Vec2 drift_m = tracker_.align(view_, percept.brightness, pose->leg_noise_m);
  view_.move(drift_m);
  odom_in_map_m_ += drift_m;

  const Vec3 camera_m = view_.camera_in_odom().translation();
  const int first_x = nearest_cell(camera_m.x()) - kRangeCells;
  const int first_y = nearest_cell(camera_m.y()) - kRangeCells;
  const Layer<float> tops_m = raised_tops_m(first_x, first_y);
  for (int x = 0; x < tops_m.rows(); ++x) {
    for (int y = 0; y < tops_m.cols(); ++y) {
      const Vec3 floor_m = Vec3(first_x + x, first_y + y, 0) * kCellM;
      const double range_m2 = (floor_m - camera_m).squaredNorm();
      if (range_m2 > square(kMaxRangeM)) continue;

      // Level ground is looked up from the cell's side: that leaves no gaps, and depth noise cannot move a stain.
      float hazard = 1;
      if (tops_m(x, y) == 0) {
        const std::optional<Eigen::Index> pixel = view_.pixel_towards(floor_m);
        if (!pixel) continue;
        const double height_m = view_.point_m(*pixel).z();
        if (height_m > kLevelWithinM) continue;  // Hidden behind something.
        if (height_m > -1.5 * kLevelWithinM) hazard = std::clamp(percept.hazard(*pixel), 0.0F, 1.0F);
      }

      // Near views are sharper, and suffer least from a wrong heading.
      const auto weight = static_cast<float>(1 / square(range_m2));
      Cell& cell = claim(first_x + x, first_y + y);
      cell.weight = kKeptWeight * cell.weight + weight;
      cell.hazard += weight / cell.weight * (hazard - cell.hazard);
      cell.top_m = std::max(tops_m(x, y), cell.top_m * (1 - 0.5F * weight / cell.weight));
      cell.seen_s = percept.capture_time_s;
    }
  }
  return true;
}

// The highest point of this frame over each cell in range; zero where none stands clear of the floor.
Layer<float> FloorMap::raised_tops_m(int first_x, int first_y) const {
  Layer<float> tops_m = Layer<float>::Zero(2 * kRangeCells + 1, 2 * kRangeCells + 1);
  for (Eigen::Index pixel = 0; pixel < view_.pixels(); ++pixel) {
    const Vec3 point_m = view_.point_m(pixel);
    if (!view_.usable(pixel) || point_m.z() <= kLevelWithinM || point_m.z() > kMaxObstacleM) continue;
    if ((point_m - view_.camera_in_odom().translation()).norm() > kMaxRangeM - kCellM) continue;
    float& top_m = tops_m(nearest_cell(point_m.x()) - first_x, nearest_cell(point_m.y()) - first_y);
    top_m = std::max(top_m, static_cast<float>(point_m.z()));
  }
  return tops_m;
}

FloorMap::Cell FloorMap::find(int x, int y) const {
  const Cell& cell = cells_[slot(x, y)];
  return cell.x == x && cell.y == y ? cell : Cell{x, y};
}

FloorMap::Cell& FloorMap::claim(int x, int y) { return cells_[slot(x, y)] = find(x, y); }

FloorMap::Cell FloorMap::at(const Vec2& point_m) const {
  return find(nearest_cell(point_m.x() + odom_in_map_m_.x()), nearest_cell(point_m.y() + odom_in_map_m_.y()));
}

// One or two cells alone are noise: they are smaller than anything that the camera could make out.
bool FloorMap::is_hazard(const Cell& cell) const {
  if (cell.hazard <= kHazardAbove) return false;
  int marked = 0;
  for (int i = 0; i < 9; ++i) marked += find(cell.x + i / 3 - 1, cell.y + i % 3 - 1).hazard > kHazardAbove ? 1 : 0;
  return marked >= 3;
}

FloorGrid FloorMap::window(const Pose2& grid_in_odom, int cells_x, int cells_y) const {
  FloorGrid grid{Layer<std::uint8_t>(cells_x, cells_y), Layer<float>::Zero(cells_x, cells_y),
                 Layer<float>::Zero(cells_x, cells_y)};
  for (int x = 0; x < cells_x; ++x) {
    for (int y = 0; y < cells_y; ++y) {
      const Cell cell = at(grid_in_odom.to_parent(Vec2(x, y) * kCellM));
      grid.surface(x, y) = cell.weight > 0 ? kSafe : kUnseen;
      if (cell.hazard > kDoubtfulAbove) grid.surface(x, y) = is_hazard(cell) ? kHazard : kDoubtful;
      if (grid.surface(x, y) == kHazard) grid.top_m(x, y) = std::max(cell.top_m, kLeastTopM);
    }
  }
  return grid;
}

}  // namespace hazardctl
